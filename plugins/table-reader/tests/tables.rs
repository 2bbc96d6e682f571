use std::io::{self, Read};

use stevo_table::{Error, Hints, Table};

/// The header and the rows, as `a|b / 1|2`.
fn read(bytes: impl AsRef<[u8]>, names: &[&str]) -> Result<String, Error> {
    let columns: Vec<_> = names.iter().map(|&name| name.to_owned()).collect();
    show(Table::open(bytes.as_ref(), Hints { delimiter: None, columns: &columns })?)
}

fn show(table: Table<impl Read>) -> Result<String, Error> {
    let mut rows = vec![table.columns().join("|")];
    for row in table {
        rows.push(row?.cells.join("|"));
    }
    Ok(rows.join(" / "))
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let utf16 = "\u{feff}name\tn\r\nliver\t1\r\nlung\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let utf16: Vec<_> = utf16.collect();
    let texts = [
        "name,n\nliver,1\nlung,2",
        "\u{feff}name,n\r\nliver,1\r\nlung,2\r\n",
        "name,n\rliver,1\rlung,2\r",
        "name;n\nliver;1\nlung;2\n",
        "sep=|\nname|n\nliver|1\nlung|2\n",
        "\n\nname,n\n\nliver,1\n,\n  \nlung,2\n,,\n",
        "Samples of May\nname,n\nliver,1\nlung,2\n",
        "Samples;;\nname;n;\nliver;1;\nlung;2;\n",
        "Samples;;\n;;\nname;n;\nliver;1;\nlung;2;\n",
        "Samples, May\nSecond batch\n\nname;n\nliver;1\nlung;2\n",
        "# by hand, in May\nname,n\nliver,1\nlung,2\n",
        "name, n\nliver, 1\nlung,  2\n",
        " name , n \nliver,1\nlung,2\n",
        ",,name,n,,\n,,liver,1,,\n,,lung,2\n",
        "\"name\", \"n\"\n\"liver\", \"1\"\n\"lung\" ,\"2\"\n",
    ];
    for bytes in texts.map(str::as_bytes).into_iter().chain([&utf16[..]]) {
        for names in [&[][..], &["NAME", "absent"]] {
            let found = read(bytes, names);
            assert_eq!(found.as_deref(), Ok("name|n / liver|1 / lung|2"), "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn cells_are_kept_as_written() {
    for (text, expected) in [
        ("a,b\n\"x,\"\"y\"\"\r\nz\", 007 \n", "a|b / x,\"y\"\r\nz| 007 "),
        ("a;b\n1,5;2,5\n", "a|b / 1,5|2,5"),
        ("a,b\n5\" disk,\n", "a|b / 5\" disk|"),
        ("a\tb, c\n\"Big\" Joe\t1,2\n", "a|b, c / \"Big\" Joe|1,2"),
        (",a\n0,x\n", "|a / 0|x"),
        ("#chrom\tstart\nchr1\t5\n", "#chrom|start / chr1|5"),
        ("# of reads,name\n5,x\n", "# of reads|name / 5|x"),
        ("gene list\nA\nB;C\nD\n", "gene list / A / B;C / D"),
        ("Samples of May,,\na,b,c\nx,y,z\n", "a|b|c / x|y|z"),
        ("Reads by year\ngene,2020,2021\nx,1,2\n", "gene|2020|2021 / x|1|2"),
        ("# sample\tgroup\na\tx\n", "# sample|group / a|x"),
        ("x\n1\n\"\"\n\n \n\" \"\n2\n", "x / 1 /  /   / 2"),
        ("a,b\n\"\"\n1,2\n", "a|b / 1|2"),
        ("GO terms\nGO:1;GO:2\nGO:3;GO:4\n", "GO terms / GO:1;GO:2 / GO:3;GO:4"),
        ("run,assay type\n\nR1,a;b;1\nR2,c;d;2\n", "run|assay type / R1|a;b;1 / R2|c;d;2"),
        ("colour,n\n#f00,1\n[red],\nblue,2\n", "colour|n / #f00|1 / [red]| / blue|2"),
        ("\"read\ncount\",b\n1,2\n", "read\ncount|b / 1|2"),
        ("a,b\n", "a|b"),
        ("", ""),
    ] {
        assert_eq!(read(text, &[]).as_deref(), Ok(expected), "{text:?}");
    }
}

#[test]
fn a_fault_names_its_line_and_cause() {
    for (bytes, line, cause) in [
        (&b"a,b\n1,2\n\n1,2,3\n"[..], 4, "has 3 cells, but the header on line 1 has 2"),
        (b"a,b\r\n1,2\r\n1\r\n", 3, "has 1 cell,"),
        (b"a,b\nx,1,2\ny,3,4\n", 2, "has 3 cells"),
        (b"name\nalice\nbob\nsmith, john\n", 4, "has 2 cells"),
        (b"a,b\n1,\"2\n3,4\n", 2, "never closed"),
        (b"a,b\n1,\"2\n3,\"4\"\n", 2, "never closed"),
        (b"a,b\n\"1\"x,2\n", 2, "follows a closing quote"),
        (b"a,b, a\n1,2,3\n", 1, "two columns are called `a`"),
        (b"a,b\n1,2\na,b\n", 3, "header is repeated"),
        (b"#a,b\na,b\n1,2\n", 2, "remove the one behind `#`"),
        (b"# columns: A\tB\na\tb\n1\t2\n", 2, "remove the one behind `#`"),
        (b"# made by a tool,v2\nname,n\na,1\n", 1, "a comment or the header"),
        (b"# gene, count\nTP53,10\nEGFR,20\n", 1, "a comment or the header"),
        (b"a\tb\nr1\t1\t2\n", 2, "row names"),
        (b"gene,,\nBRCA1,NA,\nTP53,2.5,\n", 2, "a name for every column"),
        (b"Sample name,,\nliver,x,1\nlung,y,2\n", 2, "a name for every column"),
        (b"name,\nliver,x\nlung,y\n", 2, "a name for every column"),
        (b"name,\nliver,1\nlung,2\n", 2, "a name for every column"),
        (b"gene,\nBRCA1,NA\nTP53,2.5\n", 2, "a name for every column"),
        (b"name,\nliver,x\n", 2, "a name for every column"),
        (b"Sample name,\nliver,x\nlung,y\n", 2, "a name for every column"),
        (b"sep=,\nname,,\nliver,x,1\nlung,y,2\n", 3, "a name for every column"),
        (b"a,,,b\n1,2,,3\n", 2, "column 2 has a value but no name"),
        (b"a,b\ncaf\xe9,2\n", 2, "not UTF-8"),
        (b"PK\x03\x04\x00\x00", 1, "binary"),
        (b"genes\nA\tB\nC\tD\n", 1, "a name for every column"),
        (b"a;b,c\n1;2,3\n", 1, "both split"),
        (b"[A]\na,b\n1,2\n[B]\nc,d\n", 1, "no [Section]"),
        (b"# made by hand\n\"a,b\n1,2\n", 2, "never closed"),
    ] {
        let error = read(bytes, &[]).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{}: {error}", bytes.escape_ascii());
    }
}

#[test]
fn names_settle_what_shape_cannot() {
    assert_eq!(read("a;b,c\n1;2,3\n", &["a"]).unwrap(), "a|b,c / 1|2,3");
    assert_eq!(read("run\tid\n1\t2\n", &["run_id"]).unwrap(), "run|id / 1|2");
    assert_eq!(read("genes\nA;B\nC;D\n", &["genes"]).unwrap(), "genes / A;B / C;D");
    assert_eq!(read("Samples;;\nname;n;\nliver;1;\n", &["name"]).unwrap(), "name|n / liver|1");
}

#[test]
fn a_comment_that_mentions_a_name_is_not_the_header() {
    for comment in ["# sample, reads", "# has: id, sample, reads", "##columns=id,reads", "# reads"] {
        for names in [&["reads"][..], &["sample", "reads"]] {
            let found = read(format!("{comment}\nsample,reads\na,1\n"), names);
            assert_eq!(found.as_deref(), Ok("sample|reads / a|1"), "{comment}");
        }
    }
    assert_eq!(read("# run:\tMay\nv\tz\na\tb\n", &["v"]).unwrap(), "v|z / a|b");
    assert_eq!(read("# made by x,today\nv,z\na,b\n", &["v"]).unwrap(), "v|z / a|b");
    assert_eq!(read("# v,z\na,b\n", &["v"]).unwrap(), "# v|z / a|b");
    for text in ["# sample, reads\na,1\nb,2\n", "# reads, sample\n1,a\n2,b\n", "# reads\n1\n2\n"] {
        let error = read(text, &["reads"]).unwrap_err();
        assert!(error.line == 1 && error.cause.contains("remove its `#`"), "{error}");
    }
}

#[test]
fn a_header_may_start_with_a_hash() {
    assert_eq!(read("##v=4\n#CHROM\tPOS\nchr1\t5\n", &["pos"]).unwrap(), "#CHROM|POS / chr1|5");
    assert_eq!(read("#name,n\na,1\n", &["n"]).unwrap(), "#name|n / a|1");
    assert_eq!(read("# of reads, n\n5, 1\n", &["# of reads"]).unwrap(), "# of reads|n / 5|1");
}

#[test]
fn data_that_spells_a_name_is_not_the_header() {
    assert_eq!(read("wrod\nthe\nword\nof\n", &["word"]).unwrap(), "wrod / the / word / of");
    assert_eq!(read("wrod,n\nthe,1\nword,2\n", &["word"]).unwrap(), "wrod|n / the|1 / word|2");
}

#[test]
fn a_known_name_finds_the_header_below_any_title() {
    for title in ["Samples\n", "Project,X\nBy,me\n\n", "Samples, May;\n\n", "\"Two\nlines\"\n"] {
        assert_eq!(read(format!("{title}Sample-ID,n\na,1\n"), &["sample_id"]).unwrap(), "Sample-ID|n / a|1");
    }
    assert_eq!(read("Samples\nname\na\n", &["name"]).unwrap(), "name / a");
}

#[test]
fn a_table_in_sections_is_the_one_that_names_the_most_columns() {
    let text = "[Header],\nDate,May\n,\n[Data],\nid,date\na,1\n,\n[More],\nid,x\nb,2\n";
    for text in [text, &text.replace("],", "]"), &text.replace(',', ";")] {
        assert_eq!(read(text, &["id", "date"]).unwrap(), "id|date / a|1");
        assert_eq!(read(text, &["id"]).unwrap(), "id|date / a|1");
    }
    assert_eq!(read("[Data]\na,b\n1,2\n", &[]).unwrap(), "a|b / 1|2");
}

#[test]
fn a_sheet_loses_its_padding_and_ends_at_a_section() {
    let sheet = |text: &str, skip_comments| {
        show(Table::open(text.as_bytes(), Hints::default()).unwrap().for_sheet(skip_comments))
    };
    assert_eq!(sheet("a ,b\n x\u{a0}, \" y \"\n[End],\nz,z\n", false).unwrap(), "a|b / x| y ");
    assert_eq!(sheet("a\n[1]\n[true]\n\"[x]\"\n\"#1\"\n", false).unwrap(), "a / [1] / [true] / [x] / #1");
    let commented = "a,b\n1,2\n#3,4\n # a remark,\"\n5,6\n";
    assert_eq!(sheet(commented, true).unwrap(), "a|b / 1|2 / 5|6");
    let error = sheet(commented, false).unwrap_err();
    assert!(error.line == 3 && error.cause.contains("--skip-comments"), "{error}");
}

#[test]
fn only_a_fraction_that_is_surely_zero_is_dropped() {
    for (text, expected) in
        [("30.0", "30"), ("-1.00", "-1"), ("1.000", "1.000"), ("1.05", "1.05"), (".0", ".0")]
    {
        assert_eq!(stevo_table::without_zero_fraction(text), expected);
    }
}

#[test]
fn no_number_of_comments_hides_the_rows() {
    let below = |comment: &str| read(comment.repeat(1000) + "a,b\n1,2\n", &["a"]);
    assert_eq!(below("##contig\n\n").unwrap(), "a|b / 1|2");
    for comment in ["# a remark\n", ",\n"] {
        assert!(below(comment).unwrap_err().cause.contains("no header"));
    }
    assert_eq!(read("# a remark\n,\n", &[]).unwrap(), "");
}

#[test]
fn a_row_comes_before_the_next_is_read() {
    struct Stalled;
    impl Read for Stalled {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            panic!("read past the first row")
        }
    }
    let pipe = b"A title\nname,n\r\nliver,1\r\n".chain(Stalled);
    let mut table = Table::open(pipe, Hints { delimiter: None, columns: &["name".to_owned()] }).unwrap();
    assert_eq!(table.next().unwrap().unwrap().cells, ["liver", "1"]);
}

#[test]
fn an_endless_line_is_refused() {
    let error = Table::open(io::repeat(b'x'), Hints::default()).err().unwrap();
    assert_eq!(error.to_string(), "line 1: the line is longer than 16 MiB");
}

#[test]
fn a_table_without_a_header_keeps_its_first_row() {
    let hints = Hints { delimiter: None, columns: &["a".to_owned(), "b".to_owned()] };
    let table = Table::open_without_header(&b"a;b\n3;4\n"[..], hints).unwrap();
    assert_eq!(show(table).unwrap(), "a|b / a|b / 3|4");
}

#[test]
fn only_a_table_that_needs_no_mending_is_tidy() {
    let is_tidy = |text: &str| {
        let mut table = Table::open(text.as_bytes(), Hints::default()).unwrap();
        table.by_ref().for_each(drop);
        table.is_tidy()
    };
    assert!(is_tidy("a,b\n\"1\",2\n"));
    for text in ["\u{feff}a,b\n", "a,b\r\n", "a,b", "a, b\n", "a,b\n\n1,2\n", "a,b\n1,2,\n", "sep=,\na,b\n"] {
        assert!(!is_tidy(text), "{text:?}");
    }
}

#[test]
fn a_table_without_a_header_is_not_tidy_behind_a_sep_line() {
    let hints = Hints { delimiter: None, columns: &["a".to_owned(), "b".to_owned()] };
    for (text, is_tidy) in [("1,2\n", true), ("", true), ("sep=,\n1,2\n", false), ("sep=,\n", false)] {
        let mut table = Table::open_without_header(text.as_bytes(), hints).unwrap();
        table.by_ref().for_each(drop);
        assert_eq!(table.is_tidy(), is_tidy, "{text:?}");
    }
}
