//! `nms_padded` against `nms` of each image, on every backend.

use crate::testing::scenes::{CHAIN, CROWDED, Dice, SPARSE, Scene};
use crate::testing::{Array, Report, Style, refused, same_elements};
use crate::{DType, ErrorKind, NmsOptions, Tensor, View, nms, nms_padded, nms_padded_into};

#[derive(Clone, Copy, Debug)]
enum Scores {
    Absent,
    Random(DType),
    /// With NaN of either sign, infinities and both zeros.
    Tied,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    images: usize,
    count: usize,
    style: Style,
    scores: Scores,
    groups: Option<usize>,
    score_threshold: Option<f64>,
    max_output: Option<usize>,
}

const PLAIN: Case = Case {
    images: 3,
    count: 300,
    style: Style::F32,
    scores: Scores::Random(DType::F32),
    groups: None,
    score_threshold: None,
    max_output: None,
};

impl Case {
    /// Boxes, of which a few are bad, scores and groups.
    fn arrays(&self, scene: Scene) -> [Option<Array>; 3] {
        let Self { images, count, style, .. } = *self;
        let (mut dice, shape) = (Dice::new(count, style), [images, count, style.columns()]);
        let mut values = scene.boxes(images * count, style).array.values();
        values.iter_mut().skip(50).step_by(401).for_each(|value| *value = f64::NAN);
        let mut one_per_box = |dtype, make: &dyn Fn(&mut Dice) -> f64| {
            let values: Vec<_> = (0..images * count).map(|_| make(&mut dice)).collect();
            Array::cast(dtype, &values, &shape[..2])
        };
        let odd = [f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 0.5, 1.0];
        let scores = match self.scores {
            Scores::Absent => None,
            Scores::Random(dtype) => Some(one_per_box(dtype, &|dice| dice.between(0.0, 1.0))),
            Scores::Tied => Some(one_per_box(DType::F32, &|dice| dice.pick(&odd))),
        };
        let groups = self.groups.map(|n| one_per_box(DType::I32, &|dice| dice.below(n) as f64));
        [Some(Array::cast(style.dtype, &values, &shape)), scores, groups]
    }

    fn options<'a>(&self, groups: Option<&View<'a>>) -> NmsOptions<'a> {
        let mut options = self.style.nms_options(NmsOptions::new(0.4));
        (options.boxes.score_threshold, options.max_output) =
            (self.score_threshold, self.max_output);
        options.groups = groups.cloned();
        options
    }

    fn check(&self, scene: Scene, report: &mut Report) {
        let (arrays, width) = (self.arrays(scene), self.max_output.unwrap_or(self.count));
        let (mut indices, mut counts) = (Vec::new(), Vec::new());
        for image in 0..self.images {
            let [boxes, scores, groups] =
                arrays.each_ref().map(|array| Some(array.as_ref()?.view().at(image)));
            let options = self.options(groups.as_ref()).check(false);
            let kept =
                Array::from(nms(&boxes.unwrap(), scores.as_ref(), &options).unwrap()).values();
            counts.push(kept.len() as f64);
            indices.extend(kept.into_iter().chain(std::iter::repeat(-1.0)).take(width));
        }
        report.check(format_args!("{}: {self:?}", scene.name), |device| {
            let arrays = arrays.each_ref().map(|array| Some(array.as_ref()?.to(device)));
            let [boxes, scores, groups] =
                arrays.each_ref().map(|array| Some(array.as_ref()?.view()));
            let found =
                nms_padded(&boxes.unwrap(), scores.as_ref(), &self.options(groups.as_ref()))?;
            assert_eq!(found.0.shape(), [self.images, width]);
            same_elements(&Array::from(found.1).values(), &counts, |i| format!("counts[{i}]"))?;
            let place = |i| format!("indices[{}, {}]", i / width, i % width);
            same_elements(&Array::from(found.0).values(), &indices, place)
        });
    }
}

fn check_all(scene: Scene, cases: impl IntoIterator<Item = Case>) {
    let mut report = Report::on_every_backend();
    cases.into_iter().for_each(|case| case.check(scene, &mut report));
}

#[test]
fn sanitize_every_shape_with_groups_and_limits() {
    let limited =
        Case { groups: Some(3), score_threshold: Some(0.2), max_output: Some(20), ..PLAIN };
    let cases = |style| [Case { style, ..PLAIN }, Case { style, ..limited }];
    check_all(CROWDED, Style::KERNELS.into_iter().chain([Style::CUBOID]).flat_map(cases));
    check_all(CROWDED, [Case { max_output: Some(0), ..PLAIN }]);
}

#[test]
fn every_kind_of_score_at_every_threshold() {
    let kinds = [Scores::Tied, Scores::Random(DType::F16), Scores::Random(DType::F64)];
    let thresholds = [f64::NEG_INFINITY, -0.0, 0.5, 0.99, f64::INFINITY].map(Some);
    let cases = kinds.into_iter().flat_map(|scores| {
        let at = move |score_threshold| Case { count: 2000, scores, score_threshold, ..PLAIN };
        thresholds.into_iter().chain([None]).map(at)
    });
    check_all(CROWDED, cases.chain([Case { scores: Scores::Absent, ..PLAIN }]));
}

#[test]
fn any_number_of_images_boxes_and_places() {
    let sizes = [(0, 5), (2, 0), (1, 1), (5, 16), (2, 48), (2, 49), (700, 7), (40, 513), (1, 9000)];
    check_all(
        CROWDED,
        sizes.into_iter().flat_map(|(images, count)| {
            [None, Some(0), Some(1), Some(count + 600)].map(|max_output| Case {
                images,
                count,
                max_output,
                ..PLAIN
            })
        }),
    );
}

#[test]
fn chains_in_every_image() {
    check_all(
        CHAIN,
        [1, 6].map(|images| Case { images, count: 3000, scores: Scores::Absent, ..PLAIN }),
    );
}

/// On a GPU, the second size gives each image a tree, unless few boxes may be kept.
#[test]
fn images_around_the_most_that_one_launch_takes() {
    check_all(
        SPARSE,
        [1 << 15, (1 << 15) + 1].into_iter().flat_map(|count| {
            [None, Some(100)].map(|max_output| Case {
                images: 2,
                count,
                max_output,
                groups: Some(2),
                ..PLAIN
            })
        }),
    );
}

#[test]
fn strided_inputs_and_outputs() {
    // Two images of two boxes, stored with the images' axis last. Only those of the first overlap.
    let boxes = [0, 0, 0, 0, 10, 10, 10, 10, 1, 50, 0, 50, 11, 60, 10, 60];
    Report::on_every_backend().check("interleaved images", |device| {
        let boxes = Tensor::from_slice(&boxes, &[16], device)?;
        let boxes = boxes.strided_view(&[2, 2, 4], &[1, 8, 2], 0)?;
        let mut indices = Tensor::from_slice(&[7i64; 8], &[8], device)?;
        let mut counts = Tensor::from_slice(&[7i64; 3], &[3], device)?;
        let out = (
            &mut indices.strided_view_mut(&[2, 3], &[-1, 3], 1)?,
            &mut counts.strided_view_mut(&[2], &[2], 0)?,
        );
        nms_padded_into(&boxes, None, &NmsOptions::default().max_output(3), out)?;
        assert_eq!(indices.to_vec::<i64>()?, [0, 0, 7, 1, -1, 7, -1, -1]);
        assert_eq!(counts.to_vec::<i64>()?, [1, 7, 2]);
        Ok(())
    });
}

#[test]
fn wrong_shapes_and_absurd_sizes_are_refused() {
    let zeros = |shape: &[usize]| Array::filled(DType::F32, 0.0, shape);
    let table = [
        (
            &[5, 4][..],
            &[5][..],
            1,
            ErrorKind::Value,
            "boxes has shape [5, 4], but must be [B, N, 4]",
        ),
        (&[2, 5, 4], &[5], 1, ErrorKind::Value, "scores has shape [5], but must be [2, 5]"),
        (&[2, 5, 4], &[2, 5], usize::MAX, ErrorKind::Memory, ""),
    ];
    for (boxes, scores, max_output, kind, message) in table {
        let options = NmsOptions::default().max_output(max_output);
        let result = nms_padded(&zeros(boxes).view(), Some(&zeros(scores).view()), &options);
        refused(result, kind, &format!("nms_padded: {message}"), None).unwrap();
    }
}
