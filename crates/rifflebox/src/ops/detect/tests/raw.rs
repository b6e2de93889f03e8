//! Heads as models write them, against decoding every anchor first.

use super::{LAYOUTS, same_detections};
use crate::boxes::geometry::Real;
use crate::ops::detect::{
    DetectOptions, Encoding, Head, HeadLayout, detect, detect_spec, reference,
};
use crate::testing::scenes::Dice;
use crate::testing::{ANGLES, Array, Report, Style, refused};
use crate::{DType, ErrorKind, Overlap};

const IMAGES: usize = 2;
const STRIDES: [f64; 3] = [8.0, 16.0, 48.0];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Packing {
    Levels,
    FlatLevels,
    Flat,
}

#[derive(Clone, Copy, Debug)]
enum Storage {
    Dense,
    Gaps,
    Transposed,
}

#[derive(Clone, Debug)]
struct Case {
    seed: usize,
    size: [usize; 2],
    classes: usize,
    dtype: DType,
    packing: Packing,
    are_scores_apart: bool,
    storage: Storage,
    options: DetectOptions,
}

/// The channels of each cell of each image.
type Level = Vec<Vec<f64>>;

impl Case {
    fn random(seed: usize) -> Self {
        let dice = &mut Dice::new(seed, Style::F32);
        let mut flag = || dice.pick(&[false, true]);
        let mut options = (DetectOptions::new().check(false).max_output(40))
            .objectness(flag())
            .logits(flag())
            .multi_label(flag())
            .greedy(flag());
        let (are_scores_apart, is_rotated, has_filter, has_own) = (flag(), flag(), flag(), flag());
        let classes = dice.pick(&[1, 3, 8, 21, 40]);
        options = (options.score_threshold(dice.pick(&[0.25, 0.25, 0.01, 0.0, -1.0, 0.9])))
            .max_candidates(dice.pick(&[7, 100, 30_000]))
            .encoding(dice.pick(&[
                Encoding::Xyxy,
                Encoding::Ltrb,
                Encoding::Ltrb,
                Encoding::Yolox,
            ]));
        if options.encoding == Encoding::Ltrb {
            options = options.bins(dice.pick(&[1, 7, 16])).cell_offset(dice.pick(&[0.5, 0.0]));
        }
        if is_rotated {
            let overlap = dice.pick(&[Overlap::Iou, Overlap::ProbIou]);
            options = options.angle(dice.pick(&ANGLES)).overlap(overlap);
        }
        if has_filter {
            options = options.classes(&Vec::from_iter((0..classes).filter(|_| dice.below(3) > 0)));
        }
        if has_own {
            let thresholds = (0..classes).map(|_| dice.pick(&[0.1, 0.3, 0.6]));
            options = options.class_thresholds(&Vec::from_iter(thresholds));
        }
        let dtypes = [DType::F32, DType::F32, DType::F16, DType::F64, DType::I8, DType::U16];
        Self {
            seed,
            size: dice.pick(&[[64, 96], [50, 7], [8, 130]]),
            classes,
            dtype: dice.pick(&dtypes),
            packing: dice.pick(&[Packing::Levels, Packing::FlatLevels, Packing::Flat]),
            are_scores_apart,
            storage: dice.pick(&[Storage::Dense, Storage::Gaps, Storage::Transposed]),
            options,
        }
    }

    fn grids(&self) -> [[usize; 2]; 3] {
        STRIDES.map(|stride| self.size.map(|pixels| (pixels as f64 / stride).ceil() as usize))
    }

    fn first_class(&self) -> usize {
        4 * self.options.bins + usize::from(self.options.objectness)
    }

    /// Sixteenths below 8, which every type holds, so that logits tie only where they are equal.
    fn level(&self, cells: usize, dice: &mut Dice) -> Level {
        let options = &self.options;
        let channels = |_| {
            let is_seen = dice.below(4) == 0;
            let mut draw =
                |low: f64, high: f64| (dice.between(low, high) * 16.0).round() / 16.0 + 0.0;
            let mut channels =
                Vec::from_iter((0..4 * options.bins).map(|n| match options.encoding {
                    Encoding::Xyxy => draw(0.0, 3.0) + 2.5 * (n / 2) as f64,
                    _ => draw(-0.2, 3.0),
                }));
            let (low, high): (f64, f64) = match (options.logits, is_seen) {
                (true, true) => (-7.0, 3.0),
                (true, false) => (-7.5, -3.0),
                (false, _) => (-0.1, if is_seen { 1.0 } else { 0.2 }),
            };
            channels.extend(options.objectness.then(|| draw(low / 4.0, high.max(1.0))));
            channels.extend((0..self.classes).map(|_| draw(low, high)));
            channels
                .extend([draw(5.0, 7.0)].into_iter().chain(options.angle.map(|_| draw(-3.0, 3.0))));
            if self.dtype.is_float() && dice.below(8) == 0 {
                for odd in [20.0, dice.pick(&[40.0, 50.0, f64::NAN, f64::NEG_INFINITY])] {
                    channels[self.first_class() + dice.below(self.classes)] = odd;
                }
            }
            channels
        };
        (0..IMAGES * cells).map(channels).collect()
    }

    /// The scale and the zero point of an array, which differ from array to array.
    fn quantization(&self, place: usize) -> [f64; 2] {
        match self.dtype {
            DType::I8 => [1.0 / 16.0, (place % 3) as f64],
            DType::U16 => [1.0 / f64::from(16 << place), 32_000.0 + place as f64],
            _ => [1.0, 0.0],
        }
    }

    fn arrays(&self, levels: &[Level], layout: HeadLayout) -> Vec<Array> {
        let mut parts = Vec::new();
        for (level, [height, width]) in levels.iter().zip(self.grids()) {
            let is_flat = self.packing != Packing::Levels;
            parts.push((
                level.clone(),
                if is_flat { vec![height * width] } else { vec![height, width] },
            ));
        }
        if self.packing == Packing::Flat {
            let of_image = |image| {
                levels
                    .iter()
                    .flat_map(move |level| level.chunks(level.len() / IMAGES).nth(image).unwrap())
            };
            let all = Vec::from_iter((0..IMAGES).flat_map(of_image).cloned());
            let anchors = all.len() / IMAGES;
            parts = vec![(all, vec![anchors])];
        }
        if self.are_scores_apart {
            let classes = self.first_class()..self.first_class() + self.classes;
            for place in 0..parts.len() {
                let (cells, shape) = &mut parts[place];
                let scores = cells.iter_mut().map(|cell| cell.drain(classes.clone()).collect());
                let part = (scores.collect(), shape.clone());
                parts.push(part);
            }
        }
        let array = |(place, (cells, axes)): (usize, (Level, Vec<usize>))| {
            let [scale, zero_point] = self.quantization(place);
            let stored =
                Vec::from_iter(cells.iter().flatten().map(|value| value / scale + zero_point));
            let mut array = Array::cast(
                self.dtype,
                &stored,
                &[&[IMAGES], &axes[..], &[cells[0].len()]].concat(),
            );
            if layout == HeadLayout::ChannelsFirst {
                let moved =
                    (1..=axes.len()).rev().fold(array, |array, axis| array.swapped(axis, axis + 1));
                array = Array::cast(self.dtype, &moved.values(), moved.shape());
            }
            let last = axes.len() + 1;
            match self.storage {
                Storage::Dense => array,
                Storage::Gaps => array.spaced_out(7.0),
                Storage::Transposed => array.swapped(1, last).spaced_out(7.0).swapped(1, last),
            }
        };
        parts.into_iter().enumerate().map(array).collect()
    }

    fn decoded<R: Real>(&self, levels: &[Level], image: usize) -> Vec<Vec<f64>> {
        let (scores, mut anchors) =
            (usize::from(self.options.objectness) + self.classes, Vec::new());
        for ((level, [height, width]), stride) in levels.iter().zip(self.grids()).zip(STRIDES) {
            for cell in 0..height * width {
                let channels =
                    level[image * height * width + cell].iter().copied().map(R::from_f64);
                let place = ([cell % width, cell / width], stride);
                anchors.push(reference::decoded(
                    &Vec::from_iter(channels),
                    place,
                    scores,
                    &self.options,
                ));
            }
        }
        anchors
    }

    fn check(mut self, report: &mut Report) {
        self.options.num_classes = Some(self.classes);
        let dice = &mut Dice::new(!self.seed, Style::F32);
        let levels = self.grids().map(|[height, width]| self.level(height * width, dice));
        let (working_type, decode): (_, fn(&Self, &[Level], usize) -> _) = match self.dtype {
            DType::F64 => (DType::F64, Self::decoded::<f64>),
            _ => (DType::F32, Self::decoded::<f32>),
        };
        let images = Vec::from_iter((0..IMAGES).map(|image| decode(&self, &levels, image)));
        let expected = reference::detect(&images, working_type, &self.options);
        for layout in LAYOUTS {
            let (arrays, mut options) =
                (self.arrays(&levels, layout), self.options.clone().layout(layout));
            if options.encoding.is_by_cell() {
                options = options.strides(&STRIDES).image_size(self.size[0], self.size[1]);
            }
            if !self.dtype.is_float() {
                let pairs = (0..arrays.len()).map(|place| self.quantization(place));
                options = options.quantization(&Vec::from_iter(pairs));
            }
            report.check(format_args!("{layout}: {self:?}"), |device| {
                let arrays = Vec::from_iter(arrays.iter().map(|array| array.to(device)));
                let views = Vec::from_iter(arrays.iter().map(Array::view));
                let (boxes, scores) =
                    views.split_at(views.len() >> u8::from(self.are_scores_apart));
                let head = if self.packing == Packing::Flat {
                    Head::from(&boxes[0])
                } else {
                    Head::levels(boxes)
                };
                let head = if self.are_scores_apart { head.scores(scores) } else { head };
                same_detections(detect(head, &options)?, &expected)
            });
        }
    }
}

#[test]
fn every_mix_of_options() {
    let mut report = Report::on_every_backend();
    (0..200).for_each(|seed| Case::random(seed).check(&mut report));
}

#[test]
fn sanitize_levels() {
    let mut report = Report::on_every_backend();
    for (seed, dtype) in [DType::F32, DType::I8].into_iter().enumerate() {
        let options =
            DetectOptions::new().encoding(Encoding::Ltrb).bins(7).logits(true).check(false);
        let options =
            options.multi_label(true).max_candidates(50).max_output(9).classes(&[0, 2, 8]);
        Case { dtype, classes: 9, options, ..Case::random(seed) }.check(&mut report);
    }
}

/// It crosses the CPU's tiles and threads, and the thresholds need several launches on a GPU.
#[test]
fn a_large_head() {
    let mut report = Report::on_every_backend();
    for (seed, dtype, multi_label) in [(0, DType::F32, false), (1, DType::I8, true)] {
        let options =
            DetectOptions::new().encoding(Encoding::Ltrb).bins(16).logits(true).check(false);
        let options =
            options.multi_label(multi_label).classes(&Vec::from_iter((0..300).step_by(7)));
        let (size, packing) = ([320, 352], Packing::Levels);
        Case {
            dtype,
            size,
            packing,
            classes: 300,
            storage: Storage::Dense,
            options,
            ..Case::random(seed)
        }
        .check(&mut report);
    }
}

#[test]
fn arrays_and_options_that_do_not_fit_are_refused() {
    type Shapes = &'static [&'static [usize]];
    let (plain, first) = (DetectOptions::new, HeadLayout::ChannelsFirst);
    let ltrb = || plain().encoding(Encoding::Ltrb).strides(&[8.0, 16.0]);
    let (two, flat): (Shapes, Shapes) = (&[&[1, 7, 8, 8], &[1, 7, 4, 4]], &[&[1, 7, 80]]);
    let table: [(Shapes, Shapes, _, _); 20] = [
        (&[], &[], plain(), "head has 0 levels"),
        (&[&[1, 7, 8, 8], &[2, 7, 4, 4]], &[], plain(), "head[1] has 2 images, but head[0] has 1"),
        (&[&[1, 8, 8, 7], &[1, 4, 4, 7]], &[], plain(), "but layout=\"channels_last\" would fit"),
        (two, &[&[1, 3, 8, 8]], plain(), "scores has 1 arrays, but head has 2"),
        (flat, &[&[1, 3, 81]], plain(), "so their anchors differ"),
        (flat, &[&[1, 3, 80]], plain(), "which is more than a box: check bins"),
        (two, &[], plain().strides(&[8.0, 16.0]), "strides is given, but encoding is \"cxcywh\""),
        (two, &[], plain().bins(2), "bins is given"),
        (two, &[], plain().encoding(Encoding::Yolox), "needs strides"),
        (two, &[], ltrb().bins(2).layout(first), "too few for a box of 2 bins a side and 1 class"),
        (two, &[], ltrb().strides(&[8.0]), "strides has 1 numbers, but must have 2"),
        (
            two,
            &[],
            ltrb().strides(&[16.0, 8.0]),
            "head[1] covers 32 x 32 pixels but head[0] covers 128",
        ),
        (two, &[], ltrb().strides(&[8.0, 0.0]), "strides has 0.0"),
        (two, &[], ltrb().image_size(32, 128), "gives 4 x 16 cells"),
        (flat, &[], ltrb(), "needs image_size"),
        (flat, &[], ltrb().image_size(64, 65), "gives 92 cells"),
        (flat, &[], plain().classes(&[3]), "classes has 3, but there are 3"),
        (flat, &[], plain().class_thresholds(&[0.5]), "score_threshold has 1 numbers"),
        (flat, &[], plain().overlap(Overlap::ProbIou), "is for rotated boxes"),
        (flat, &[], plain().cell_offset(0.0), "cell_offset is given"),
    ];
    for (levels, scores, options, message) in table {
        let [levels, scores] = [levels, scores].map(|shapes| {
            Vec::from_iter(shapes.iter().map(|shape| Array::filled(DType::F32, 0.0, shape)))
        });
        let [levels, scores] =
            [&levels, &scores].map(|all| Vec::from_iter(all.iter().map(Array::view)));
        let head = if levels.len() == 1 { Head::from(&levels[0]) } else { Head::levels(&levels) };
        let head = if scores.is_empty() { head } else { head.scores(&scores) };
        let error = detect_spec(head, &options).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let spec = |dtype, pairs: &[[f64; 2]]| {
        detect_spec(&Array::filled(dtype, 0.0, flat[0]).view(), &plain().quantization(pairs))
    };
    refused(spec(DType::F32, &[[1.0, 0.0]]), ErrorKind::Type, "detect: head is float32", None)
        .unwrap();
    let level = Array::filled(DType::F32, 0.0, &[1, 20, 20, 85]);
    let unsure = detect_spec(Head::levels(&[level.view()]), &plain());
    refused(unsure, ErrorKind::Value, "detect: head[0] has shape [1, 20, 20, 85]: pass", None)
        .unwrap();
    let unscaled =
        detect_spec(&Array::filled(DType::I8, 0.0, flat[0]).view(), &plain().logits(true));
    refused(unscaled, ErrorKind::Type, "detect: head is int8, so its logits need", None).unwrap();
    for pairs in [&[[1.0, 0.0]; 2][..], &[[-128.0, 0.1]], &[[3.0, 0.1]], &[[0.1, 128.0]]] {
        refused(spec(DType::I8, pairs), ErrorKind::Value, "detect: quantization has", None)
            .unwrap();
    }
}
