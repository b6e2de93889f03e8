//! The tree on scenes of a size that `nms` gives to sweeps, which its own tests hold to the reference.

use super::{Scene, climb, select};
use crate::boxes::geometry::with_shape;
use crate::boxes::{Inputs, Problem};
use crate::cpu::{Workers, with_threads, with_workers};
use crate::testing::scenes::{self, Dice};
use crate::testing::{Array, Style};
use crate::{NmsOptions, Result};

fn rows_by_tree(problem: &Problem<'_>, workers: Workers<'_>) -> Result<Vec<u32>> {
    with_shape!(problem.geometry, B => {
        let (scene, mut candidates) = Scene::<B>::read(problem, workers)?;
        let kept = climb::keep(&scene, &mut candidates, workers)?;
        scene.sort(&mut candidates[..kept], workers)?;
        Ok(candidates[..kept].iter().map(|candidate| candidate.position).collect())
    })
}

fn check(scene: scenes::Scene, count: usize, style: Style, threshold: f64) -> Result<()> {
    let (boxes, mut dice) = (scene.boxes(count, style).array, Dice::new(1, style));
    let scores = Array::vector(&Vec::from_iter((0..count).map(|_| dice.below(count) as f32)));
    let inputs = Inputs { boxes: &boxes.view(), scores: Some(&scores.view()), groups: None };
    let options = style.nms_options(NmsOptions::new(threshold).check(false));
    let problem = Problem::checked(&["N"], &inputs, &options.boxes, None)?;
    let expected =
        Vec::from_iter(select(&problem, Workers::SERIAL)?.iter().map(|kept| kept.position));
    for threads in [1, 3] {
        let call = || with_workers(usize::MAX, |workers| rows_by_tree(&problem, workers));
        assert!(with_threads(threads, call)? == expected, "{}, {style}, {threshold}", scene.name);
    }
    Ok(())
}

#[test]
fn the_tree_keeps_what_sweeps_do() -> Result<()> {
    for &scene in scenes::ALL {
        for style in Style::KERNELS {
            check(scene, 600, style, 0.5)?;
            check(scene, 600, style.ios(), 0.7)?;
        }
        check(scene, 9000, Style::F32, 0.3)?;
    }
    Ok(())
}
