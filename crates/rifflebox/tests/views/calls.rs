//! A random call of each operator. Of two that mirror each other, one stands for both.

use rand::Rng;
use rand::seq::SliceRandom;
use rifflebox::DType::*;
use rifflebox::*;

use crate::draw::Draw;

const FLOATS: [DType; 3] = [F16, F32, F64];
const INTEGERS: [DType; 3] = [U8, I32, I64];
const NUMBERS: [DType; 6] = [U8, I32, I64, F16, F32, F64];
const ELEMENTS: [DType; 6] = [U8, F16, F32, I64, Opaque(3), Opaque(0)];

type Form<T> = Box<dyn Fn(&[View<'_>]) -> Result<T>>;
type Filling = Box<dyn Fn(&[View<'_>], Vec<ViewMut<'_>>) -> Result<()>>;

pub(crate) struct Call {
    pub(crate) name: &'static str,
    pub(crate) inputs: Vec<(DType, Vec<usize>)>,
    pub(crate) specs: Form<Vec<TensorSpec>>,
    pub(crate) allocating: Form<()>,
    pub(crate) filling: Filling,
}

/// The three forms of an operator, with these arguments from the views `$v` and the list `$out`.
macro_rules! call {
    ($name:ident, $spec:ident, $into:ident of $inputs:expr;
        |$v:ident| ($($argument:expr),*), |$out:ident| $outputs:expr) => {
        Call {
            name: stringify!($name),
            inputs: $inputs.into(),
            specs: Box::new(move |$v| $spec($($argument),*).map(Specs::listed)),
            allocating: Box::new(move |$v| $name($($argument),*).map(drop)),
            filling: Box::new(move |$v, mut $out| $into($($argument),*, $outputs).map(drop)),
        }
    };
}

trait Specs {
    fn listed(self) -> Vec<TensorSpec>;
}

macro_rules! specs {
    ($($specs:ty, $parts:pat => $list:expr;)*) => {$(
        impl Specs for $specs {
            fn listed(self) -> Vec<TensorSpec> {
                let $parts = self;
                $list
            }
        }
    )*};
}
specs! {
    TensorSpec, one => vec![one];
    Vec<TensorSpec>, all => all;
    (TensorSpec, TensorSpec), (first, second) => vec![first, second];
    Merged<TensorSpec>, all => vec![all.boxes, all.indices, all.owners];
    Detections<TensorSpec>, all =>
        vec![all.boxes, all.scores, all.classes, all.anchors, all.counts];
}

fn pair<'o, 'v>(out: &'o mut [ViewMut<'v>]) -> [&'o mut ViewMut<'v>; 2] {
    out.first_chunk_mut().unwrap().each_mut()
}

fn replacing(shape: &[usize], axis: isize, lengths: &[usize]) -> Vec<usize> {
    [&shape[..axis as usize], lengths, &shape[axis as usize + 1..]].concat()
}

/// A shape, and two that broadcast to it.
fn broadcasting(draw: &mut Draw) -> [Vec<usize>; 3] {
    let shape = draw.shape(0..=3);
    let (mut a, mut b) = (shape.clone(), shape.clone());
    for axis in 0..shape.len() {
        match draw.rng.random_range(0..4) {
            0 => a[axis] = 1,
            1 => b[axis] = 1,
            _ => {}
        }
    }
    [shape, a, b]
}

/// Boxes with one of these numbers of columns, and their scores and groups, which have `rank`.
fn scene(draw: &mut Draw, rank: usize, columns: &[usize]) -> [(DType, Vec<usize>); 3] {
    let (shape, columns) = (&draw.shape(rank..=rank)[..], draw.pick(columns));
    [
        (draw.pick(&NUMBERS), [shape, &[columns]].concat()),
        (draw.pick(&FLOATS), shape.into()),
        (draw.pick(&INTEGERS), shape.into()),
    ]
}

fn nms_options<'a>(v: &[View<'a>], most: usize) -> NmsOptions<'a> {
    let options = NmsOptions::new(0.3).groups(&v[2]).max_output(most).check(false);
    if v[0].shape().last() == Some(&5) { options.angle(Angle::CwDegrees) } else { options }
}

pub(crate) const OPERATORS: [fn(&mut Draw) -> Call; 19] = [
    |draw| {
        let (x, mut axes) = ((draw.pick(&ELEMENTS), draw.shape(3..=3)), [0, 1, 2]);
        axes.shuffle(&mut draw.rng);
        call! { transpose, transpose_spec, transpose_into of [x];
            |v| (&v[0], Some(&axes)), |out| &mut out[0]
        }
    },
    |draw| {
        let ((shape, axis), dtype) = (draw.shape_and_axis(), draw.pick(&ELEMENTS));
        let pieces = [(); 3].map(|()| (dtype, replacing(&shape, axis, &[draw.len()])));
        call! { concat, concat_spec, concat_into of pieces;
            |v| (v, axis), |out| &mut out[0]
        }
    },
    |draw| {
        let (shape, axis) = draw.shape_and_axis();
        let len = shape[axis as usize];
        let first = draw.len().min(len);
        call! { split, split_spec, split_into of [(draw.pick(&ELEMENTS), shape)];
            |v| (&v[0], &[first, 0, len - first], axis),
            |out| &mut out.drain(..).map(Some).collect::<Vec<_>>()
        }
    },
    |draw| {
        let ((shape, axis), check) = (draw.shape_and_axis(), draw.flag());
        let inputs = [(draw.pick(&ELEMENTS), shape), (draw.pick(&INTEGERS), draw.shape(0..=2))];
        call! { take, take_spec, take_into of inputs;
            |v| (&v[0], &v[1], &TakeOptions::new(axis).check(check)), |out| &mut out[0]
        }
    },
    |draw| {
        let ((shape, axis), indexed) = (draw.shape_and_axis(), draw.shape(0..=2));
        let (size, check) = (shape[axis as usize], draw.flag());
        let grad = (draw.pick(&FLOATS), replacing(&shape, axis, &indexed));
        let indices = (draw.pick(&INTEGERS), indexed);
        call! { take_backward, take_backward_spec, take_backward_into of [grad, indices];
            |v| (&v[0], &v[1], size, &TakeOptions::new(axis).check(check)), |out| &mut out[0]
        }
    },
    |draw| {
        let p = (draw.pick(&INTEGERS), draw.shape(1..=1));
        call! { invert_permutation, invert_permutation_spec, invert_permutation_into of [p];
            |v| (&v[0], &PermutationOptions::new()), |out| &mut out[0]
        }
    },
    |draw| {
        let ([_, a, b], dtype) = (broadcasting(draw), draw.pick(&NUMBERS));
        call! { minimum, minimum_spec, minimum_into of [(dtype, a), (dtype, b)];
            |v| (&v[0], &v[1]), |out| &mut out[0]
        }
    },
    |draw| {
        let dtype = draw.pick(&FLOATS);
        let inputs = broadcasting(draw).map(|shape| (dtype, shape));
        call! { maximum_backward, maximum_backward_spec, maximum_backward_into of inputs;
            |v| (&v[0], &v[1], &v[2], &PairwiseBackwardOptions::default()),
            |out| pair(&mut out).map(Some).into()
        }
    },
    |draw| {
        let (shape, axis) = draw.shape_and_axis();
        call! { min, min_spec, min_into of [(draw.pick(&NUMBERS), shape)];
            |v| (&v[0], &ReduceOptions::new(axis)), |out| pair(&mut out).into()
        }
    },
    |draw| {
        call! { argmax, argmax_spec, argmax_into of [(draw.pick(&NUMBERS), draw.shape(0..=4))];
            |v| (&v[0], &ReduceOptions::flat()), |out| &mut out[0]
        }
    },
    |draw| {
        let (shape, axis) = draw.shape_and_axis();
        let k = draw.len().min(shape[axis as usize]);
        call! { topk, topk_spec, topk_into of [(draw.pick(&NUMBERS), shape)];
            |v| (&v[0], k, &TopkOptions::new(axis)), |out| pair(&mut out).into()
        }
    },
    |draw| {
        let ((shape, axis), check) = (draw.shape_and_axis(), draw.flag());
        // Which gradient lands at a repeated index is unspecified, so a slice has at most one.
        let (size, shape) = (shape[axis as usize], replacing(&shape, axis, &[draw.len().min(1)]));
        let inputs = [(draw.pick(&FLOATS), shape.clone()), (draw.pick(&INTEGERS), shape)];
        call! { select_backward, select_backward_spec, select_backward_into of inputs;
            |v| (&v[0], &v[1], size, &SelectBackwardOptions::new(axis).check(check)),
            |out| &mut out[0]
        }
    },
    |draw| {
        let (dtype, rows, aligned) = (draw.pick(&NUMBERS), draw.len(), draw.flag());
        let inputs = [rows, if aligned { rows } else { draw.len() }].map(|n| (dtype, vec![n, 4]));
        call! { box_iou, box_iou_spec, box_iou_into of inputs;
            |v| (&v[0], &v[1], &BoxIouOptions::new().aligned(aligned)), |out| &mut out[0]
        }
    },
    |draw| {
        let most = draw.len();
        call! { nms, nms_spec, nms_into of scene(draw, 1, &[4, 5, 8]);
            |v| (&v[0], Some(&v[1]), &nms_options(v, most)), |out| &mut out[0]
        }
    },
    |draw| {
        let most = draw.len();
        call! { nms_padded, nms_padded_spec, nms_padded_into of scene(draw, 2, &[4, 5, 8]);
            |v| (&v[0], Some(&v[1]), &nms_options(v, most)), |out| pair(&mut out).into()
        }
    },
    |draw| {
        let most = draw.len();
        call! { soft_nms, soft_nms_spec, soft_nms_into of scene(draw, 1, &[4]);
            |v| (&v[0], &v[1], &SoftNmsOptions::new().groups(&v[2]).max_output(most)),
            |out| pair(&mut out).into()
        }
    },
    |draw| {
        call! { merge_boxes, merge_boxes_spec, merge_boxes_into of scene(draw, 1, &[4]);
            |v| (&v[0], Some(&v[1]), &MergeOptions::new(0.3).groups(&v[2])),
            |out| &mut Merged::new(out.remove(0), out.remove(0), out.remove(0))
        }
    },
    |draw| {
        let shape = vec![draw.len(), draw.len().saturating_add(4), draw.len()];
        let (most, candidates, is_multi) = (draw.len(), draw.len(), draw.flag());
        let options = move || {
            DetectOptions::new().max_output(most).max_candidates(candidates).multi_label(is_multi)
        };
        call! { detect, detect_spec, detect_into of [(draw.pick(&NUMBERS), shape)];
            |v| (&v[0], &options()),
            |out| &mut Detections::new(
                out.remove(0), out.remove(0), out.remove(0), out.remove(0), out.remove(0))
        }
    },
    |draw| {
        let (count, channels, size) = (draw.len(), draw.len(), [draw.len(), draw.len()]);
        let shapes =
            [vec![channels, draw.len(), draw.len()], vec![count, channels], vec![count, 4]];
        let inputs = shapes.map(|shape| (draw.pick(&NUMBERS), shape));
        call! { instance_masks, instance_masks_spec, instance_masks_into of inputs;
            |v| (&v[0], &v[1], &v[2], size, &MaskOptions::new()), |out| &mut out[0]
        }
    },
];
