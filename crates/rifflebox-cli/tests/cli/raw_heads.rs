//! `rifflebox detect` on heads as models write them: levels, encodings, logits and integers.

use std::fs;

use tempfile::{TempDir, tempdir};

use crate::detect::{HEADER, detect};
use crate::npy::{npy, npy_of_floats};
use crate::support::{Outcome, rifflebox, run};

/// Four distances and two class scores for each cell of a 16 x 32 image: two rows of four cells of
/// stride 8, and then one row of two cells of stride 16.
const CELLS: [[f32; 6]; 10] = {
    let mut cells = [[0.0; 6]; 10];
    cells[6] = [1.0, 0.5, 0.25, 0.5, 0.75, 0.0];
    cells[9] = [0.25, 0.25, 0.5, 0.5, 0.0, 0.5];
    cells
};
const TWO_FOUND: &str = "0,12,8,22,16,0.75,0,6\n0,20,4,32,16,0.5,1,9\n";
const LTRB: &str = "--encoding ltrb --strides 8,16";

fn by_channel(cells: &[[f32; 6]], channels: std::ops::Range<usize>) -> Vec<f32> {
    channels.flat_map(|channel| cells.iter().map(move |cell| cell[channel])).collect()
}

/// [`CELLS`] in many forms. The file names that end in a number are the level of that stride.
fn exports() -> TempDir {
    let folder = tempdir().unwrap();
    let save =
        |name: &str, file| fs::write(folder.path().join(format!("{name}.npy")), file).unwrap();
    for (suffix, cells, axes) in
        [("", &CELLS[..], "10"), ("8", &CELLS[..8], "2, 4"), ("16", &CELLS[8..], "1, 2")]
    {
        for (name, channels) in [("head", 0..6), ("boxes", 0..4), ("logits", 4..6)] {
            let shape = format!("1, {}, {axes}", channels.len());
            let values = by_channel(cells, channels);
            save(&format!("{name}{suffix}"), npy_of_floats(&shape, &values));
        }
        save(
            &format!("last{suffix}"),
            npy_of_floats(&format!("1, {axes}, 6"), cells.as_flattened()),
        );
    }
    let bytes = |channels, scale: f32, zero_point: f32| -> Vec<u8> {
        let values = by_channel(&CELLS, channels).into_iter();
        values.map(|value| (value / scale + zero_point) as i16 as u8).collect()
    };
    save("int_boxes", npy("|i1", "False", "1, 4, 10", &bytes(0..4, 0.125, -100.0)));
    save("int_scores", npy("|u1", "False", "1, 2, 10", &bytes(4..6, 0.25, 200.0)));
    save("two_images", npy_of_floats("2, 6, 1, 2", &[0.0; 24]));
    folder
}

fn detect_in(folder: &TempDir, arguments: &str) -> Outcome {
    run(rifflebox().current_dir(folder).arg("detect").args(arguments.split_whitespace()))
}

#[test]
fn every_way_to_split_a_head_gives_one_table() {
    let folder = exports();
    for arguments in [
        "head.npy --image-size 16,32",
        "head8.npy head16.npy",
        "head8.npy head16.npy --image-size 16,32",
        "last8.npy last16.npy --layout channels_last",
        "boxes.npy --scores logits.npy --image-size 16,32",
        "boxes8.npy boxes16.npy --scores logits8.npy logits16.npy",
        "boxes8.npy boxes16.npy --scores logits8.npy --scores logits16.npy --multi-label",
        "int_boxes.npy --scores int_scores.npy --image-size 16,32 --quantization 0.125,-100 \
         --quantization 0.25,200",
    ] {
        let outcome = detect_in(&folder, &format!("{arguments} {LTRB}"));
        assert_eq!(outcome.text(), format!("{HEADER}{TWO_FOUND}"), "{arguments}");
        assert_eq!(outcome.stderr, "kept 2 boxes (images: 1, channels: 6, anchors: 10)\n");
    }
}

#[test]
fn one_level_needs_no_image_size() {
    let folder = exports();
    for (flags, corners) in [("", "12,8,22,16"), ("--cell-offset 0", "8,4,18,12")] {
        let outcome = detect_in(&folder, &format!("head8.npy --encoding ltrb --strides 8 {flags}"));
        assert_eq!(outcome.text(), format!("{HEADER}0,{corners},0.75,0,6\n"));
    }
}

#[test]
fn corners_bins_and_logits_are_decoded() {
    let sides = [[0.0, 0.0], [200.0, 0.0], [0.0, 200.0], [0.0, 200.0]];
    let binned = [sides.as_flattened(), &[0.75]].concat();
    for (values, flags, row) in [
        (&[10.0, 20.0, 30.0, 50.0, 0.75][..], "--encoding xyxy", "10,20,30,50,0.75"),
        (&[10.0, 20.0, 4.0, 4.0, 0.0], "--logits", "8,18,12,22,0.5"),
        (&binned, "--encoding ltrb --bins 2 --strides 8 --image-size 8", "0,4,12,12,0.75"),
    ] {
        let file = npy_of_floats(&format!("{}, 1", values.len()), values);
        assert_eq!(detect(file, flags).text(), format!("{HEADER}0,{row},0,0\n"), "{flags}");
    }
}

#[test]
fn yolox_offsets_are_decoded() {
    let outcome = detect(
        include_bytes!("../cases/undecoded.npy"),
        "--layout channels_last --objectness --encoding yolox --strides 8,16,32 --image-size 32",
    );
    let centre_in_hundredths = |row: &str| {
        let numbers: Vec<f64> = row.split(',').map(|it| it.parse().unwrap()).collect();
        [1, 2].map(|axis| (50.0 * (numbers[axis] + numbers[axis + 2])).round())
    };
    let centres: Vec<_> = outcome.text().lines().skip(1).map(centre_in_hundredths).collect();
    assert_eq!(centres, [[1200.0, 1200.0], [1920.0, 1840.0]]);
}

#[test]
fn integers_of_8_and_16_bits_are_read() {
    type Encode = fn(i32) -> Vec<u8>;
    let types: [(_, _, Encode); 6] = [
        ("|i1", -128, |q| vec![q as u8]),
        ("|u1", 120, |q| vec![q as u8]),
        ("<i2", -300, |q| (q as i16).to_le_bytes().into()),
        (">i2", -300, |q| (q as i16).to_be_bytes().into()),
        ("<u2", 32_760, |q| (q as u16).to_le_bytes().into()),
        (">u2", 32_760, |q| (q as u16).to_be_bytes().into()),
    ];
    for (descr, zero_point, encode) in types {
        let data = [40, 40, 16, 16, 3].map(|steps| encode(steps + zero_point)).concat();
        let file = npy(descr, "False", "5, 1", &data);
        let outcome = detect(&file, &format!("--quantization 0.25,{zero_point}"));
        assert_eq!(outcome.text(), format!("{HEADER}0,8,8,12,12,0.75,0,0\n"), "{descr}");
        detect(&file, "--logits").assert_refused(1, &["its logits need --quantization"]);
    }
    let unscaled = detect(npy("|u1", "False", "5, 1", &[40, 40, 16, 16, 3]), "--no-check");
    assert_eq!(unscaled.text(), format!("{HEADER}0,32,32,48,48,3,0,0\n"));
}

#[test]
fn refusals_name_the_files_and_the_flags() {
    let folder = exports();
    let nine_levels = "head8.npy ".repeat(9);
    for (arguments, cause) in [
        ("head8.npy absent.npy", "cannot read absent.npy"),
        ("- --scores -", "only one file can be -"),
        (&nine_levels, "head has 9 levels"),
        ("boxes8.npy boxes16.npy --scores logits8.npy", "each of the head's 2, but has 1"),
        ("head8.npy two_images.npy", "error: two_images.npy has 2 images, but head8.npy has 1"),
        ("head8.npy boxes16.npy", "boxes16.npy has shape [1, 4, 1, 2] and head8.npy has [1, 6"),
        (
            "boxes8.npy --scores logits16.npy",
            "error: logits16.npy has shape [1, 2, 1, 2] and boxes8",
        ),
        ("boxes.npy --scores logits8.npy", "the head is flat, so its scores must be too"),
        ("head.npy --scores logits.npy", "check --bins, or pass --num-classes"),
        ("boxes.npy --scores logits.npy --num-classes 3", "error: logits.npy has shape [1, 2, 10]"),
        ("last8.npy last16.npy", "but --layout channels_last would fit"),
        ("head.npy --encoding ltrb", "head.npy: --encoding ltrb needs --strides"),
        ("head.npy --strides 8", "--strides is given, but --encoding is cxcywh"),
        ("head.npy --image-size 8", "--image-size is given"),
        ("head.npy --bins 2", "--bins is given"),
        ("head.npy --bins 0", "--bins is 0"),
        ("head.npy --cell-offset 0", "--cell-offset is given"),
        ("head.npy LTRB --cell-offset inf", "--cell-offset is inf"),
        (
            "head.npy LTRB",
            "error: head.npy has shape [1, 6, 10], so it is flat and needs --image-size",
        ),
        (
            "head.npy LTRB --image-size 32",
            "--image-size [32, 32] with --strides [8.0, 16.0] gives 20",
        ),
        ("head8.npy LTRB", "--strides has 2 numbers, but must have 1"),
        (
            "head8.npy head16.npy LTRB --bins 4 --objectness",
            "a box of 4 bins a side, an objectness",
        ),
        ("head16.npy head8.npy LTRB", "list the levels in the order of their --strides"),
        ("head.npy --quantization 1,0", "error: head.npy is float32, but --quantization is for"),
        ("boxes.npy --scores int_scores.npy --logits", "need --quantization"),
        (
            "int_boxes.npy --scores int_scores.npy --quantization 0,0",
            "--quantization has (0.0, 0.0)",
        ),
        ("int_boxes.npy --quantization 1,0 --quantization 1,0", "1 files: pass it once for all"),
        ("head.npy --classes 0,2", "--classes has 2, but there are 2"),
        (
            "head.npy --score-threshold 0.1,0.2,0.3",
            "--score-threshold has 3 numbers, but there are 2",
        ),
        ("head.npy --score-threshold 0,25", "a fraction takes a point"),
        ("head.npy --overlap probiou", "--overlap probiou needs --angle"),
        ("head8.npy head16.npy -o head16.npy", "would replace the head, head16.npy"),
        ("boxes.npy --scores logits.npy -o logits.npy", "would replace the head, logits.npy"),
    ] {
        let outcome = detect_in(&folder, &arguments.replace("LTRB", LTRB));
        outcome.assert_refused(1, &[cause]);
        assert!(!outcome.stderr.contains("--logits"), "a file became a flag: {}", outcome.stderr);
    }
}

#[test]
fn flags_that_cannot_be_parsed_say_what_they_take() {
    for (flags, cause) in [
        ("--encoding xywh", "yolox"),
        ("--strides 8,0", "above 0"),
        ("--strides 8,,16", "must be a number"),
        ("--image-size 480x640", "such as 480,640"),
        ("--image-size 0", "above 0"),
        ("--quantization 0.5", "a scale and a zero point"),
        ("--quantization 0.5,0,0.25,0", "a scale and a zero point"),
        ("--classes car", "--classes"),
        ("--score-threshold 0.1,nan", "must be a number"),
        ("--score-threshold 0.1 --score-threshold 0.2", "multiple times"),
        ("--scores", "a value is required"),
    ] {
        detect("", flags).assert_refused(2, &[cause]);
    }
}

#[test]
fn a_plot_shows_the_boxes_of_every_level() {
    let folder = exports();
    let outcome = detect_in(&folder, &format!("head8.npy head16.npy {LTRB} --plot found.svg"));
    assert_eq!(outcome.text(), format!("{HEADER}{TWO_FOUND}"));
    let drawing = fs::read_to_string(folder.path().join("found.svg")).unwrap();
    assert!(drawing.contains("0.75") && drawing.contains("0.5"), "{drawing}");
}
