//! `--device`, `--threads` and `rifflebox info`.

use std::{env, fs};

use tempfile::tempdir;

use crate::detect::{detect, head};
use crate::npy::{npy, npy_of_floats};
use crate::support::{FACES, THREE_BOXES, announce_skip, nms, rifflebox, run};

#[test]
fn info_succeeds_whatever_is_missing() {
    let environment = [("RIFFLEBOX_NUM_THREADS", "3"), ("RIFFLEBOX_NVRTC", "absent.so")];
    let outcome = run(rifflebox().arg("info").envs(environment));
    let simd = format!("SIMD     {}\n", rifflebox::simd_level());
    for fact in [&simd, "threads  3\n", "\nGPU      ", "NVRTC    none: RIFFLEBOX_NVRTC names"] {
        assert!(outcome.text().contains(fact), "no {fact:?} in: {}", outcome.text());
    }
}

#[test]
fn threads_do_not_change_the_result() {
    assert_eq!(nms(FACES, "--threads 1").text(), nms(FACES, "--threads 3").text());
    assert!(tables_of_raw_heads("--threads 1") == tables_of_raw_heads("--threads 3"));
}

#[test]
fn a_missing_gpu_is_an_error() {
    nms(THREE_BOXES, "--device cuda:999").assert_refused(1, &["cannot use cuda:999: "]);
}

/// Two images of 500 anchors, with a box and four more channels, crowded enough to overlap.
fn crowded_head() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let scales = [100.0, 100.0, 40.0, 40.0, 1.0, 1.0, 1.0, 1.0].repeat(2);
    let values = scales.into_iter().flat_map(|scale| [scale; 500]);
    let data: Vec<_> = values.flat_map(|scale| (scale * random.f32()).to_le_bytes()).collect();
    npy("<f4", "False", "2, 8, 500", &data)
}

/// What `detect` finds in random heads for two images of 96 x 128, as levels with their scores apart
/// and as one flat array of integers.
fn tables_of_raw_heads(device_flags: &str) -> [String; 4] {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let save = |name: &str, file| fs::write(folder.path().join(name), file).unwrap();
    for (name, channels) in [("boxes", 17), ("scores", 3)] {
        for stride in [8, 16] {
            let (height, width) = (96 / stride, 128 / stride);
            let values = (0..2 * channels * height * width).map(|_| 6.0 * random.f32() - 3.0);
            let shape = format!("2, {channels}, {height}, {width}");
            save(
                &format!("{name}{stride}.npy"),
                npy_of_floats(&shape, &values.collect::<Vec<_>>()),
            );
        }
    }
    let integers: Vec<_> = (0..2 * 240 * 8).map(|_| random.u8(..)).collect();
    save("flat.npy", npy("|i1", "False", "2, 240, 8", &integers));

    let levels =
        "boxes8.npy boxes16.npy --scores scores8.npy scores16.npy --encoding ltrb --bins 4";
    let flat = "flat.npy --layout channels_last --encoding yolox --image-size 96,128 --objectness \
                --quantization 0.02,-10";
    [
        (levels, "--num-classes 3 --multi-label --score-threshold 0.3,0.5,0.7"),
        (levels, "--angle cw_radians --overlap probiou --fast-nms --iou 0.7"),
        (flat, ""),
        (flat, "--classes 0,2"),
    ]
    .map(|(head, flags)| {
        let line = format!("detect {head} --strides 8,16 --logits {flags} {device_flags}");
        let outcome = run(rifflebox().current_dir(&folder).args(line.split_whitespace()));
        assert!(outcome.text().lines().count() > 50, "too few boxes from {line}");
        outcome.text().to_owned()
    })
}

#[test]
fn the_gpu_agrees_with_the_cpu() {
    let info = run(rifflebox().arg("info"));
    if let Some(missing) = info.text().lines().find(|line| line.contains(" none: ")) {
        let is_required = env::var("RIFFLEBOX_REQUIRE_GPU").is_ok_and(|value| value == "1");
        assert!(!is_required, "RIFFLEBOX_REQUIRE_GPU is set, but: {missing}");
        return announce_skip(missing);
    }
    let rows = FACES.lines().skip(1).enumerate();
    let rows: String = rows.map(|(at, row)| format!("{row},{},{}\n", at % 180, at % 3)).collect();
    let rotated = format!("cx,cy,w,h,score,angle,class\n{rows}");
    let grouped = format!("cx,cy,w,h,score,note,class\n{rows}");
    for (table, flags) in [
        (FACES, ""),
        (FACES, "--presorted --overlap ios --max-output 100"),
        (FACES, "--merge --score-threshold 0.1"),
        (&grouped, "--merge --overlap iou --ignore-column note"),
        (FACES, "--soft --score-threshold 0.1"),
        (&grouped, "--soft --soft-method linear --score-threshold 0.1 --ignore-column note"),
        (&rotated, "--soft --angle cw_degrees --max-output 100"),
        (FACES, "--soft --max-output 100 --drop-bad-boxes"),
        (&rotated, "--angle cw_degrees --score-threshold 0.1"),
        (FACES, "--fast-nms"),
        (&rotated, "--angle cw_degrees --overlap probiou --fast-nms"),
        ("x1,y1,x2,y2,score,class\n", ""),
    ] {
        let on_gpu = nms(table, &format!("{flags} --device cuda"));
        assert!(on_gpu.text() == nms(table, flags).text(), "they differ with {flags:?}");
    }
    assert_eq!(detect(head(), "--device cuda").text(), detect(head(), "").text());
    for flags in ["", "--multi-label --class-agnostic", "--objectness", "--angle cw_radians"] {
        let on_cpu = detect(crowded_head(), flags);
        assert!(on_cpu.text().lines().count() > 100, "too few boxes with {flags:?}");
        let on_gpu = detect(crowded_head(), &format!("{flags} --device cuda"));
        assert!(on_gpu.text() == on_cpu.text(), "detect differs with {flags:?}");
    }
    assert!(tables_of_raw_heads("--device cuda") == tables_of_raw_heads(""), "raw heads differ");
    nms(format!("{THREE_BOXES}0,0,9,9,nan\n"), "--device cuda").assert_refused(1, &["line 5"]);
}
