//! Real tools that choose their parser by a file's extension, and look for an index beside it.

use std::fmt::Write;
use std::process::Command;

use serde_json::json;

use crate::kubernetes::site::{Site, on_engines};
use crate::support::{Ran, image};

on_engines!(containers: docker kubernetes => [fastp_reads_gzipped_pairs_and_single_reads, bcftools_calls_over_indexed_bams]);

fn bases(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| ['A', 'C', 'G', 'T'][random.usize(..4)]).collect()
}

fn fastp_reads_gzipped_pairs_and_single_reads(site: Site) {
    let site = need!(image::genomics().map(|image| site.with_image(&image)));
    for mate in [1, 2] {
        // One read in ten has the worst quality, and is dropped.
        let reads = (0..200).map(|read| {
            let quality = if read % 10 == 0 { "!" } else { "I" };
            format!("@{read}/{mate}\n{}\n+\n{}\n", bases(read * 2 + mate, 50), quality.repeat(50))
        });
        site.write(format!("R{mate}.fastq"), reads.collect::<String>());
        Ran::of(Command::new("gzip").arg(site.path(format!("R{mate}.fastq")))).ok();
    }
    site.strict_script(
        r#"mate=()
           if [ -e {{.inputs.r2}} ]; then mate=(-I {{.inputs.r2}} -O {{.inputs.sample}}_2.fq.gz); fi
           fastp -w 1 --dont_eval_duplication -i {{.inputs.r1}} -o {{.outputs.r1}} "${mate[@]}"
           grep -m 1 total_reads fastp.json | tr -dc 0-9 >seen
           zcat *.fq.gz | grep -c ^@ >kept"#,
        "inputs = { sample = 'str', r1 = 'File', r2 = 'Optional[File]' }
         outputs.seen = 'int'
         outputs.kept = 'int'
         outputs.r1 = { type = 'File', file = '{{.inputs.sample}}_1.fq.gz' }
         outputs.r2 = { type = 'Optional[File]', glob = '*_2.fq.gz' }",
    );
    let out = |name: &str| site.path("out").join(name);
    assert_eq!(
        site.call(&["sample=pair", "r1=R1.fastq.gz", "r2=R2.fastq.gz", "--out", "out"]).json(),
        json!({"seen": 400, "kept": 360, "r1": out("pair_1.fq.gz"), "r2": out("pair_2.fq.gz")})
    );
    assert_eq!(
        site.call(&["sample=single", "r1=out/pair_1.fq.gz", "--out", "out"]).json(),
        json!({"seen": 180, "kept": 180, "r1": out("single_1.fq.gz"), "r2": null})
    );
}

/// Twenty reads that cover all of `reference`, and differ from it at `variants`.
fn sam(sample: &str, reference: &str, variants: &[usize]) -> String {
    let mut read = reference.to_owned();
    for &at in variants {
        read.replace_range(at - 1..at, if &reference[at - 1..at] == "A" { "C" } else { "A" });
    }
    let mut sam = format!("@SQ\tSN:chr1\tLN:200\n@RG\tID:1\tSM:{sample}\n");
    for index in 0..20 {
        let (flag, quality) = (index % 2 * 16, "I".repeat(200));
        writeln!(sam, "{index}\t{flag}\tchr1\t1\t60\t200M\t*\t0\t0\t{read}\t{quality}\tRG:Z:1").unwrap();
    }
    sam
}

fn bcftools_calls_over_indexed_bams(site: Site) {
    let site = need!(image::genomics().map(|image| site.with_image(&image)));
    let reference = bases(0, 200);
    site.write("genome.fa", format!(">chr1\n{reference}\n"))
        .write("genome.fa.fai", "chr1\t200\t6\t200\t201\n");
    site.write("liver.sam", sam("liver", &reference, &[40, 80, 170]))
        .write("lung.sam", sam("lung", &reference, &[80, 120]));
    site.strict_script(
        "samtools sort -o sorted.bam {{.inputs.sam}}\nsamtools index sorted.bam",
        "inputs.sam = 'File'\noutputs.bam = { type = 'File', file = 'sorted.bam', beside = ['.bai'] }",
    );
    Ran::of(&mut site.map("sam\nliver.sam\nlung.sam\n", &["--out", "bams"])).ok();

    // A region can be read only through an index.
    site.strict_script(
        r"bcftools mpileup -r chr1:1-150 -f {{.inputs.reference}} {{.inputs.bams}} | bcftools call -mv -Oz -o calls.vcf.gz
          bcftools index -t calls.vcf.gz
          bcftools query -f '%POS[ %SAMPLE=%GT]\n' calls.vcf.gz",
        "inputs.reference = { type = 'File', beside = ['.fai'] }
         inputs.bams = { type = 'list[File]', beside = ['.bai'] }
         outputs.vcf = { type = 'File', file = 'calls.vcf.gz', beside = ['.tbi'] }
         outputs.calls = { type = 'str', from = 'stdout' }",
    );
    let inputs = ["reference=genome.fa", "bams=bams/1/sorted.bam", "bams=bams/2/sorted.bam", "--out", "out"];
    assert_eq!(
        site.call(&inputs).json()["calls"],
        "40 liver=1/1 lung=0/0\n80 liver=1/1 lung=1/1\n120 liver=0/0 lung=1/1\n"
    );
    assert_eq!(crate::support::files_in(&site.path("out")), ["calls.vcf.gz", "calls.vcf.gz.tbi"]);
}
