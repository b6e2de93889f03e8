//! Boxes whose numbers underflow and overflow, all in one scene. The operators must still agree
//! with `box_iou`, whatever their screens and trees make of those.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rifflebox::*;

/// Around where a length, or its square, leaves the range of `f32` and of `f64`.
const SCALES: [f64; 14] = [
    5e-324, 1e-300, 1e-162, 1e-135, 1e-45, 1e-38, 2e-23, 1e-19, 1.0, 4e18, 5e37, 3e153, 1e300,
    3e307,
];

struct Scene {
    boxes: Tensor,
    /// Of each pair.
    overlaps: Vec<f64>,
    count: usize,
}

fn tensor(numbers: &[f64], columns: usize, dtype: DType) -> Tensor {
    let shape = [numbers.len() / columns, columns];
    let narrow: Vec<_> = numbers.iter().map(|&number| number as f32).collect();
    match dtype {
        DType::F32 => Tensor::from_slice(&narrow, &shape, &Device::Cpu),
        _ => Tensor::from_slice(numbers, &shape, &Device::Cpu),
    }
    .unwrap()
}

impl Scene {
    fn new(rng: &mut StdRng, format: BoxFormat, dtype: DType, options: &BoxIouOptions) -> Self {
        let (columns, count, mut numbers) = (format.columns(), 120, Vec::new());
        let scales: Vec<_> = SCALES.choose_multiple(rng, 3).copied().chain([1.0]).collect();
        while numbers.len() < count * columns {
            let by_axis = [(); 2].map(|()| *scales.choose(rng).unwrap());
            let number = |column: usize| f64::from(rng.random_range(-2..6)) * by_axis[column % 2];
            let row: Vec<_> = (0..columns).map(number).collect();
            let alone = tensor(&row, columns, dtype);
            if box_iou(&alone.view(), &alone.view(), options).is_ok() {
                numbers.extend(row);
            }
        }
        let boxes = tensor(&numbers, columns, dtype);
        let overlaps = box_iou(&boxes.view(), &boxes.view(), options).unwrap();
        let overlaps = match overlaps.as_slice::<f32>() {
            Ok(narrow) => narrow.iter().map(|&overlap| overlap.into()).collect(),
            Err(_) => overlaps.to_vec().unwrap(),
        };
        Self { boxes, overlaps, count }
    }

    /// The kept rows, and the position among them of each box or of the first that drops it.
    fn greedy(&self, threshold: f64) -> (Vec<i64>, Vec<i64>) {
        let (mut kept, mut owners) = (Vec::new(), Vec::new());
        for row in 0..self.count {
            let drops = |&other: &i64| self.overlaps[other as usize * self.count + row] > threshold;
            let owner = kept.iter().position(drops).unwrap_or_else(|| {
                kept.push(row as i64);
                kept.len() - 1
            });
            owners.push(owner as i64);
        }
        (kept, owners)
    }
}

#[test]
fn selections_follow_the_overlaps() {
    use BoxFormat::*;
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let format = *[Xyxy, Xywh, Cxcywh, Cxcywha, Cxcywha, Quad, Quad].choose(rng).unwrap();
        let dtype = *[DType::F32, DType::F64].choose(rng).unwrap();
        let overlap = *[Overlap::Iou, Overlap::Ios].choose(rng).unwrap();
        let threshold = *[0.0, 0.125, 0.5, 1.0].choose(rng).unwrap();
        let mut pairs = BoxIouOptions::new().box_format(format).overlap(overlap);
        let mut options =
            NmsOptions::new(threshold).box_format(format).overlap(overlap).check(false);
        if format == Cxcywha {
            (pairs, options) = (pairs.angle(Angle::CwRadians), options.angle(Angle::CwRadians));
        }
        let scene = Scene::new(rng, format, dtype, &pairs);
        let case = format!("seed {seed}: {overlap} of {format} in {dtype} above {threshold}");
        let outside = scene.overlaps.iter().find(|overlap| !(0.0..=1.0).contains(*overlap));
        assert_eq!(outside, None, "{case}");

        let (boxes, (kept, owners)) = (scene.boxes.view(), scene.greedy(threshold));
        assert_eq!(nms(&boxes, None, &options).unwrap().as_slice::<i64>().unwrap(), kept, "{case}");
        if format.columns() == 4 {
            let options =
                MergeOptions::new(threshold).box_format(format).overlap(overlap).check(false);
            let merged = merge_boxes(&boxes, None, &options).unwrap();
            assert_eq!(merged.owners.as_slice::<i64>().unwrap(), owners, "{case}");
        }
    }
}
