//! Both operators against the reference, on every backend.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::reference::Reference;
use super::*;
use crate::DType::{self, Bool, F32, F64, I64};
use crate::ErrorKind::{self, Memory, Type, Value};
use crate::testing::{Array, FLOATS, INTEGERS, Report, Strides, Verdict, refused, same_elements};

struct Case {
    prototypes: Array,
    weights: Array,
    boxes: Array,
    size: [usize; 2],
    options: MaskOptions,
}

/// Masks, and the three parts of crops.
struct Expected {
    masks: Vec<f64>,
    crops: Crops<Vec<f64>>,
}

fn random(rng: &mut StdRng, dtype: DType, shape: &[usize]) -> Array {
    let values = (0..shape.iter().product()).map(|_| rng.random_range(-4.0..4.0));
    Array::cast(dtype, &Vec::from_iter(values), shape)
}

impl Case {
    /// The first box holds the whole picture. The others may reach beyond it.
    fn new(count: usize, shape: [usize; 3], size: [usize; 2]) -> Self {
        let rng = &mut StdRng::seed_from_u64((count + shape[2] + size[1]) as u64);
        let mut corners = vec![0.0, 0.0, size[1] as f64, size[0] as f64];
        for _ in 1..count {
            let [[x1, x2], [y1, y2]] = [size[1], size[0]].map(|side| {
                let low = rng.random_range(-0.2..1.0) * side as f64;
                [low, low + rng.random_range(0.0..0.7) * side as f64]
            });
            let is_whole = rng.random_bool(0.3);
            corners.extend([x1, y1, x2, y2].map(|edge| if is_whole { edge.round() } else { edge }));
        }
        Self {
            prototypes: random(rng, F32, &shape),
            weights: random(rng, F32, &[count, shape[0]]),
            boxes: Array::cast(F32, &corners[..4 * count], &[count, 4]),
            size,
            options: MaskOptions::new(),
        }
    }

    fn expected(&self) -> Expected {
        let shape @ [channels, rows, columns] = self.prototypes.shape().try_into().unwrap();
        let reference = Reference {
            prototypes: &self.prototypes.values(),
            shape,
            size: self.size,
            region: self.options.region.unwrap_or([0.0, 0.0, columns as f64, rows as f64]),
            threshold: self.options.threshold,
        };
        let (weights, mut masks) = (self.weights.values(), Vec::new());
        let mut crops = Crops { pixels: vec![], windows: vec![], offsets: vec![0.0] };
        for (object, &corners) in self.boxes.values().as_chunks().0.iter().enumerate() {
            let mask = reference.mask(&weights[object * channels..][..channels], corners);
            let mask = Vec::from_iter(mask.into_iter().map(f64::from));
            let window @ [left, top, right, bottom] = reference.window(corners);
            (top..bottom).for_each(|y| crops.pixels.extend(&mask[y * self.size[1]..][left..right]));
            crops.windows.extend(window.map(|edge| edge as f64));
            crops.offsets.push(crops.pixels.len() as f64);
            masks.extend(mask);
        }
        Expected { masks, crops }
    }

    fn on<R>(&self, device: &Device, call: impl FnOnce([&View<'_>; 3]) -> R) -> R {
        let arrays = [&self.prototypes, &self.weights, &self.boxes].map(|array| array.to(device));
        call(arrays.each_ref().map(Array::view).each_ref())
    }

    fn check(&self, name: impl std::fmt::Display, report: &mut Report) {
        let (Expected { masks, crops }, Self { size, options, .. }) = (self.expected(), self);
        let (shape, count) = (self.prototypes.shape(), self.boxes.shape()[0]);
        report.check(format_args!("{name}: {count} of {shape:?} to {size:?}"), |device| {
            self.on(device, |[prototypes, weights, boxes]| {
                // It starts out set, so that a pixel which is not cleared shows.
                let mut out = Array::filled(Bool, 1.0, &[count, size[0], size[1]]).to(device);
                instance_masks_into(
                    prototypes,
                    weights,
                    boxes,
                    *size,
                    options,
                    &mut out.view_mut(),
                )?;
                same("masks", &out, &masks)?;
                let found = instance_crops(prototypes, weights, boxes, *size, options)?;
                same("windows", &found.windows.into(), &crops.windows)?;
                same("offsets", &found.offsets.into(), &crops.offsets)?;
                same("pixels", &found.pixels.into(), &crops.pixels)
            })
        });
    }
}

fn same(name: &str, found: &Array, expected: &[f64]) -> Verdict {
    same_elements(&found.values(), expected, |place| format!("{name}[{place}]"))
}

#[test]
fn sanitize_every_scale_and_size() {
    let mut report = Report::on_every_backend();
    let table = [
        ("four pixels to a cell", 6, [32, 20, 36], [80, 144]),
        ("odd ratios", 5, [19, 13, 17], [67, 131]),
        ("a pixel to a cell", 4, [3, 40, 70], [40, 70]),
        ("two cells to a pixel", 3, [2, 70, 140], [35, 70]),
        ("pixels that skip cells", 3, [2, 110, 230], [34, 66]),
        ("skipping along one axis", 3, [2, 3, 300], [40, 9]),
        ("several bands of pixels", 3, [2, 3, 90], [5, 1100]),
        ("several bands of cells", 3, [1, 2, 1500], [3, 2]),
        ("one cell", 3, [4, 1, 1], [9, 7]),
        ("one pixel", 3, [4, 5, 6], [1, 1]),
        ("more boxes than a block has threads", 600, [2, 3, 4], [5, 6]),
        ("no boxes", 0, [2, 3, 4], [5, 6]),
        ("no prototypes", 2, [0, 3, 4], [5, 6]),
        ("no rows", 2, [2, 3, 4], [0, 6]),
        ("no columns", 2, [2, 3, 4], [5, 0]),
    ];
    for (name, count, shape, size) in table {
        Case::new(count, shape, size).check(name, &mut report);
    }
}

/// Threads then cut through windows, and on a GPU a block takes several tiles.
#[test]
fn sanitize_work_that_is_shared() {
    let mut report = Report::on_every_backend();
    Case::new(3, [2, 9, 20], [400, 420]).check("large windows", &mut report);
    Case::new(300, [1, 4, 2], [300, 5]).check("many tall windows", &mut report);
}

#[test]
fn random_types_layouts_and_options() {
    let mut report = Report::on_every_backend();
    let dtypes = [&FLOATS[..], &INTEGERS].concat();
    for seed in 0..60 {
        let rng = &mut StdRng::seed_from_u64(seed as u64);
        let [count, channels, rows, columns] = [5, 36, 12, 40].map(|end| rng.random_range(1..end));
        let size = [40, 90].map(|end| rng.random_range(1..end));
        let mut case = Case::new(count, [channels, rows, columns], size);
        let dtype = dtypes[seed % dtypes.len()];
        case.prototypes = match seed / dtypes.len() % 3 {
            0 => random(rng, dtype, &[channels, rows, columns]),
            1 => random(rng, dtype, &[rows, columns, channels]).swapped(1, 2).swapped(0, 1),
            _ => random(rng, dtype, &[columns, rows, channels]).swapped(0, 2),
        };
        for matrix in [&mut case.weights, &mut case.boxes] {
            let choices = if rng.random_bool(0.7) { &FLOATS[..] } else { &INTEGERS };
            let cast = Array::cast(*choices.choose(rng).unwrap(), &matrix.values(), matrix.shape());
            *matrix = cast.restrided(*Strides::ALL.choose(rng).unwrap(), f64::NAN);
        }
        if rng.random_bool(0.5) {
            let [x, y] = [columns, rows].map(|side| rng.random_range(-0.2..0.4) * side as f64);
            let region = [x, y, columns as f64 - x, rows as f64 - y];
            case.options = MaskOptions::new().region(region).threshold(rng.random_range(-2.0..2.0));
        }
        case.check(format_args!("seed {seed}"), &mut report);
    }
}

/// Each logit is zero but for rounding, so any other order of operations gives other pixels.
#[test]
fn the_order_of_the_arithmetic_is_fixed() {
    let mut case = Case::new(1, [35, 9, 21], [31, 77]);
    let (mut values, weights) = (case.prototypes.values(), case.weights.values());
    let cells = 9 * 21;
    for cell in 0..cells {
        let rest: f64 =
            (1..35).map(|channel| weights[channel] * values[channel * cells + cell]).sum();
        values[cell] = -rest / weights[0];
    }
    case.prototypes = Array::cast(F32, &values, &[35, 9, 21]);
    let mut report = Report::on_every_backend();
    case.check("sums that cancel", &mut report);

    case.prototypes = Array::filled(F32, 0.7, &[1, 9, 21]);
    case.weights = Array::filled(F32, 1.0, &[1, 1]);
    case.options = MaskOptions::new().threshold(0.7);
    assert!(case.expected().masks.contains(&1.0));
    case.check("blends of the threshold", &mut report);
}

#[test]
fn sanitize_values_that_are_not_finite() {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    let boxes = [
        [-inf, -inf, inf, inf],
        [-1e300, 2.0, 1e300, 3.0],
        [nan, 0.0, 9.0, 9.0],
        [0.0, nan, 9.0, 9.0],
        [0.0, 0.0, nan, 9.0],
        [0.0, 0.0, 9.0, nan],
        [9.0, 0.0, 2.0, 9.0],
        [9.0, 9.0, 2.0, 2.0],
        [2.1, 0.0, 2.9, 9.0],
        [50.0, 0.0, inf, 9.0],
    ];
    let mut case = Case::new(boxes.len(), [2, 6, 18], [20, 40]);
    case.boxes = Array::cast(F64, boxes.as_flattened(), &[boxes.len(), 4]);
    let mut values = case.prototypes.values();
    (values[0], values[40], values[77], values[215]) = (inf, nan, -inf, inf);
    case.prototypes = Array::cast(F32, &values, &[2, 6, 18]);
    assert_eq!(case.expected().crops.offsets.last(), Some(&840.0));
    let mut report = Report::on_every_backend();
    case.check("boxes and cells", &mut report);
    case.options = MaskOptions::new().region([-18.0, 7.0, 36.0, 12.0]).threshold(-inf);
    case.check("a region off the prototypes", &mut report);
}

#[test]
fn sanitize_outputs_of_any_strides_and_room() {
    let case = Case::new(5, [3, 6, 18], [37, 70]);
    let (Expected { masks, crops }, Case { size, options, .. }) = (case.expected(), &case);
    let mut report = Report::on_every_backend();
    report.check("transposed masks", |device| {
        let mut out = Array::filled(Bool, 1.0, &[70, 37, 5]).swapped(0, 2).to(device);
        case.on(device, |[prototypes, weights, boxes]| {
            instance_masks_into(prototypes, weights, boxes, *size, options, &mut out.view_mut())
        })?;
        same("masks", &out, &masks)
    });
    let needed = crops.pixels.len();
    for (strides, room) in
        Strides::ALL.into_iter().zip([0, needed - 1, 9, needed, 3000, needed + 9])
    {
        let painted = *crops.offsets.iter().rfind(|&&end| end <= room as f64).unwrap() as usize;
        let mut expected = crops.pixels[..painted].to_vec();
        expected.resize(room, 1.0);
        report.check(format_args!("{strides:?} crops with room for {room}"), |device| {
            let mut out =
                [(Bool, &[room][..]), (I64, &[5, 4]), (I64, &[6])].map(|(dtype, shape)| {
                    Array::filled(dtype, 1.0, shape).restrided(strides, 1.0).to(device)
                });
            let [pixels, windows, offsets] = out.each_mut().map(Array::view_mut);
            case.on(device, |[prototypes, weights, boxes]| {
                let out = &mut Crops { pixels, windows, offsets };
                instance_crops_into(prototypes, weights, boxes, *size, options, out)
            })?;
            same("windows", &out[1], &crops.windows)?;
            same("offsets", &out[2], &crops.offsets)?;
            same("pixels", &out[0], &expected)
        });
    }
}

#[test]
fn only_what_is_asked_for_must_fit_in_memory() {
    let (side, count) = (1 << 24, 1 << 16);
    let mut case = Case::new(1, [1, 2, 2], [side, side]);
    case.weights = case.weights.first_row_repeated(count);
    case.boxes = case.boxes.first_row_repeated(count);
    let mut small = Case::new(1, [1, 2, 2], [side, side]);
    let far = side as f64;
    small.boxes = Array::cast(F64, &[far - 3.0, far - 2.0, far, far], &[1, 4]);
    Report::on_every_backend().check("the largest picture", |device| {
        // The areas add up to 2^64, which must not wrap around to nothing.
        case.on(device, |[prototypes, weights, boxes]| {
            let masks = instance_masks(prototypes, weights, boxes, case.size, &case.options);
            refused(masks, Memory, "instance_masks: ", None)?;
            let crops = instance_crops(prototypes, weights, boxes, case.size, &case.options);
            refused(crops, Memory, "instance_crops: ", None)
        })?;
        let crops = small.on(device, |[prototypes, weights, boxes]| {
            instance_crops(prototypes, weights, boxes, small.size, &small.options)
        })?;
        same("offsets", &crops.offsets.into(), &[0.0, 6.0])
    });
}

#[test]
fn errors_name_the_argument_and_its_value() {
    fn zeros(shape: &[usize]) -> Array {
        Array::filled(F32, 0.0, shape)
    }
    type Row = (fn(&mut Case), ErrorKind, &'static str);
    let table: [Row; 11] = [
        (|case| case.prototypes = zeros(&[1, 2, 3, 4]), Value, "prototypes has shape [1, 2, 3, 4]"),
        (|case| case.prototypes = zeros(&[2, 0, 4]), Value, "prototypes has shape [2, 0, 4]"),
        (
            |case| case.weights = zeros(&[2, 5]),
            Value,
            "weights has shape [2, 5], but must be [5, 2]",
        ),
        (|case| case.boxes = zeros(&[5, 6]), Value, "boxes has shape [5, 6], but must be [N, 4]"),
        (|case| case.weights = Array::filled(Bool, 0.0, &[5, 2]), Type, "weights is bool"),
        (|case| case.size[1] = 1 << 25, Value, "size[1] is 33554432, above the limit"),
        (|case| case.options.threshold = f64::NAN, Value, "threshold is NaN"),
        (|case| case.options.region = Some([2.0, 0.0, 2.0, 1.0]), Value, "region is [2.0, 0.0,"),
        (
            |case| case.options.region = Some([0.0, f64::NAN, 2.0, 1.0]),
            Value,
            "region is [0.0, NaN",
        ),
        (|case| case.options.region = Some([-1e308, 0.0, 1e308, 1.0]), Value, "region is [-1e308"),
        (
            |case| case.options.region = Some([0.0, 0.0, 640.0, 1.0]),
            Value,
            "region is [0.0, 0.0, 640",
        ),
    ];
    for (spoil, kind, message) in table {
        let mut case = Case::new(5, [2, 3, 4], [6, 7]);
        spoil(&mut case);
        case.on(&Device::Cpu, |[prototypes, weights, boxes]| {
            let masks = instance_masks_spec(prototypes, weights, boxes, case.size, &case.options);
            refused(masks, kind, &format!("instance_masks: {message}"), None).unwrap();
            let crops = instance_crops_spec(prototypes, weights, boxes, case.size, &case.options);
            refused(crops, kind, &format!("instance_crops: {message}"), None).unwrap();
        });
    }
}
