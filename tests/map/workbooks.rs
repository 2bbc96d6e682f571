//! Sheets in `.xlsx` and `.ods`.

use std::io::{Cursor, Write};

use serde_json::json;

use super::column;
use crate::support::{Project, Ran};

const INTERFACE: &str = "[inputs]
name = 'str'
count = 'Optional[int]'
when = 'Optional[datetime]'
wait = 'Optional[timedelta]'
";

fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The style 1 is a date, and 2 is a length of time.
fn xlsx(rows: &str, settings: &str, shared_string: &str) -> Vec<u8> {
    let relationship = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="r1" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let sheets = r#"<sheets><sheet name="Samples" sheetId="1" r:id="r1"/></sheets>"#;
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs>"#;
    zipped(&[
        ("_rels/.rels", &relationship("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", &relationship("worksheet", "worksheets/sheet1.xml")),
        ("xl/workbook.xml", &format!("<workbook>{sheets}{settings}</workbook>")),
        ("xl/styles.xml", &format!("<styleSheet>{styles}</styleSheet>")),
        ("xl/sharedStrings.xml", &format!("<sst><si><t>{shared_string}</t></si></sst>")),
        ("xl/worksheets/sheet1.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
    ])
}

fn xlsx_texts(texts: &[&str]) -> String {
    texts.iter().map(|text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)).collect()
}

fn ods(rows: &str) -> Vec<u8> {
    let table = format!(r#"<table:table table:name="Samples">{rows}</table:table>"#);
    zipped(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &format!("<office:spreadsheet>{table}</office:spreadsheet>")),
    ])
}

fn ods_texts(texts: &[&str]) -> String {
    let cell = |text| {
        format!(r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#)
    };
    texts.iter().map(cell).collect()
}

fn ods_row(cells: &str) -> String {
    format!("<table:table-row>{cells}</table:table-row>")
}

fn map(name: &str, workbook: Vec<u8>) -> Ran {
    let project = Project::new();
    project.write(name, workbook).wasi_task("task.toml", "echo", INTERFACE).run(&["map", "task.toml", name])
}

#[test]
fn a_workbook_gives_the_values_of_its_cells() {
    let (title, header) = (["Samples of May"], ["Name", "count", "when", "wait"]);
    let excel = format!(
        r#"<row r="1">{}</row><row r="3">{}</row>
           <row r="4">{}<c><f>2*15</f><v>30</v></c><c s="1"><v>45293.5</v></c><c s="2"><v>1.5</v></c></row>
           <row r="9"><c><v>7</v></c><c/><c s="1"><v>45293</v></c></row>"#,
        xlsx_texts(&title),
        xlsx_texts(&header),
        xlsx_texts(&[" a, \"b\" "]),
    );
    let open = [
        ods_texts(&title),
        ods_texts(&header),
        ods_texts(&[" a, \"b\" "])
            + r#"<table:table-cell table:formula="of:=2*15" office:value="30"/>
                 <table:table-cell office:date-value="2024-01-02T12:00:00"/>
                 <table:table-cell office:time-value="PT36H00M00S"/>"#,
        String::new(),
        r#"<table:table-cell office:value="7"/><table:table-cell/><table:table-cell office:date-value="2024-01-02"/>"#.into(),
    ];
    // LibreOffice ends a worksheet like this.
    let rest = r#"<table:table-row table:number-rows-repeated="1048000">
                  <table:table-cell table:number-columns-repeated="16384"/></table:table-row>"#;
    let open = open.map(|cells| ods_row(&cells)).concat() + rest;
    for ran in [map("sheet.xlsx", xlsx(&excel, "", "")), map("sheet.ods", ods(&open))] {
        let expected = json!([
            {"name": "a, \"b\"", "count": 30, "when": "2024-01-02T12:00:00", "wait": "PT129600S"},
            {"name": "7", "count": null, "when": "2024-01-02T00:00:00", "wait": null},
        ]);
        assert_eq!(column(ran.ok(), "/inputs"), expected);
    }
}

#[test]
fn a_cell_with_no_sure_value_is_refused_only_for_an_input() {
    let sheet = |columns: &[&str], cells: &str, settings| {
        map(
            "sheet.xlsx",
            xlsx(&format!(r#"<row>{}</row><row r="5">{cells}</row>"#, xlsx_texts(columns)), settings, ""),
        )
    };
    let (number, error) = ("<c><v>1</v></c>", r#"<c t="e"><f>1/0</f><v>#DIV/0!</v></c>"#);
    sheet(&["name"], error, "").fails(2, &["line 5", "column `name`", "#DIV/0!"]);
    sheet(&["name"], "<c><f>1+1</f><v></v></c>", "").fails(2, &["never calculated"]);
    sheet(&["name"], "<c><f>1+1</f><v>0</v></c>", r#"<calcPr fullCalcOnLoad="1"/>"#)
        .fails(2, &["never calculated"]);
    sheet(&["name", "count"], &format!("{number}<c><v>12345678901234567</v></c>"), "")
        .fails(2, &["column `count`"]);
    let carried = sheet(&["name", "ratio"], &format!("{number}{error}"), "");
    assert_eq!(column(carried.ok(), "/extra/ratio/broken_cell"), json!(["the error #DIV/0!"]));

    let formula = ods_row(&ods_texts(&["name"])) + &ods_row(r#"<table:table-cell table:formula="of:=1+1"/>"#);
    map("sheet.ods", ods(&formula)).fails(2, &["line 2", "never calculated"]);
}

#[test]
fn a_small_workbook_that_would_fill_the_memory_is_refused() {
    let shared = r#"<row><c t="s"><v>0</v></c></row>"#.repeat(3000);
    map("sheet.xlsx", xlsx(&shared, "", &"x".repeat(100_000))).fails(2, &["limit of 256Mi"]);
    let wide = r#"<table:table-cell table:number-columns-repeated="16000" office:value="1"/>"#;
    let far =
        r#"<table:table-cell table:number-columns-repeated="16000"/><table:table-cell office:value="1"/>"#;
    for cells in [wide, far] {
        map("sheet.ods", ods(&ods_row(cells).repeat(1000))).fails(2, &["limit of 256Mi"]);
    }
}

#[test]
fn a_workbook_that_gives_no_rows_says_why() {
    map("sheet.xlsx", b"name\na\n".into()).fails(2, &["cannot be read as a workbook"]);
    map("sheet.csv", xlsx("", "", "")).fails(2, &["ends in `.xlsx`"]);
    let column_of =
        |texts: &[&str]| ods(&texts.iter().map(|text| ods_row(&ods_texts(&[text]))).collect::<String>());
    map("sheet.ods", column_of(&["Cover", "By me"])).fails(2, &["only the first worksheet"]);
    map("sheet.ods", column_of(&["name", "# a, b"])).fails(2, &["line 2", "--skip-comments"]);
    map("sheet.xlsx", xlsx("", "", "")).fails(2, &["first worksheet is empty"]);
}
