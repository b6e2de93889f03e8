//! Every operator at the edges of what a view can describe.
//!
//! An empty array may have vast other axes, and a stride that no index takes may be anything. Such
//! a call must neither panic nor take long, its `_spec` must describe its results, and those may
//! not depend on the unused strides.

use rifflebox::*;

/// No result with such a length can be allocated, unless it is empty.
const VAST: [usize; 2] = [1 << 62, usize::MAX];

static REALS: [f32; 64] = {
    let (mut reals, mut place) = ([0.0; 64], 0);
    while place < reals.len() {
        reals[place] = (place % 4) as f32;
        place += 1;
    }
    reals
};

static ZEROS: [i64; 64] = [0; 64];

/// All shapes of this rank that are small or empty.
fn shapes(rank: u32) -> impl Iterator<Item = Vec<usize>> {
    let lens = [0, 1, 2, VAST[0], VAST[1]];
    let shape = move |number: usize| {
        (0..rank).map(|axis| lens[number / lens.len().pow(axis) % lens.len()]).collect()
    };
    (0..lens.len().pow(rank)).map(shape).filter(|shape: &Vec<_>| is_small_or_empty(shape))
}

fn is_small_or_empty(shape: &[usize]) -> bool {
    shape.contains(&0) || shape.iter().all(|len| !VAST.contains(len))
}

/// Makes row-major views, with this stride wherever none is taken.
#[derive(Clone, Copy)]
struct Unused(isize);

impl Unused {
    fn view<T: Element>(self, data: &'static [T], shape: &[usize]) -> View<'static> {
        let stride = |axis: usize| match shape.contains(&0) || shape[axis] == 1 {
            true => self.0,
            false => shape[axis + 1..].iter().product::<usize>() as isize,
        };
        View::strided(data, shape, &Vec::from_iter((0..shape.len()).map(stride)), 0).unwrap()
    }

    fn reals(self, shape: &[usize]) -> View<'static> {
        self.view(&REALS, shape)
    }

    fn zeros(self, shape: &[usize]) -> View<'static> {
        self.view(&ZEROS, shape)
    }
}

/// The results of a call, or their specs.
trait Several<T> {
    fn listed(self) -> Vec<T>;
}

macro_rules! several {
    ($($item:ty),*) => {$(
        several!($item: $item, |one| vec![one]);
        several!($item: ($item, $item), |pair| vec![pair.0, pair.1]);
        several!($item: Vec<$item>, |list| list);
        several!($item: Merged<$item>, |all| vec![all.boxes, all.indices, all.owners]);
        several!($item: Detections<$item>, |all| {
            vec![all.boxes, all.scores, all.classes, all.anchors, all.counts]
        });
    )*};
    ($item:ty: $several:ty, |$all:ident| $list:expr) => {
        impl Several<$item> for $several {
            fn listed(self) -> Vec<$item> {
                let $all = self;
                $list
            }
        }
    };
}
several!(Tensor, TensorSpec);

#[track_caller]
fn check<R: Several<Tensor>, S: Several<TensorSpec>>(
    call: impl Fn(Unused) -> (Result<R>, Result<S>),
) {
    let outcomes = [0, isize::MIN, isize::MAX].map(|stride| match call(Unused(stride)) {
        (Ok(results), specs) => {
            let (results, specs) = (results.listed(), specs.unwrap().listed());
            assert_eq!(results.len(), specs.len());
            Ok(Vec::from_iter(results.iter().zip(&specs).map(contents)))
        }
        (Err(error), Err(of_spec)) => {
            assert_eq!(error.to_string(), of_spec.to_string());
            Err(error.to_string())
        }
        (Err(error), Ok(_)) => {
            assert!(error.kind() == ErrorKind::Memory || error.position().is_some(), "{error}");
            Err(error.to_string())
        }
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "{outcomes:?}");
}

/// Where the number of rows depends on the values, the spec has room for the most.
fn contents((result, spec): (&Tensor, &TensorSpec)) -> String {
    assert_eq!((result.dtype(), result.shape().get(1..)), (spec.dtype(), spec.shape().get(1..)));
    assert!(result.shape() <= spec.shape());
    format!("{:?} {:?} {:?}", result.shape(), result.as_slice::<f32>(), result.as_slice::<i64>())
}

/// The allocating form and the `_spec` form, with the same arguments.
macro_rules! both {
    ($call:ident, $spec:ident, $($argument:expr),*) => {
        ($call($($argument),*), $spec($($argument),*))
    };
}

/// Each small or empty shape with each of its axes.
fn axes() -> impl Iterator<Item = (Vec<usize>, isize)> {
    let of_shape = |shape: Vec<_>| (0..shape.len() as isize).map(move |axis| (shape.clone(), axis));
    (1..=3).flat_map(shapes).flat_map(of_shape)
}

#[test]
fn rearranging() {
    for (shape, axis) in axes() {
        let (shape, len, options) = (&shape, shape[axis as usize], &TakeOptions::new(axis));
        check(|at| both!(transpose, transpose_spec, &at.reals(shape), None));
        check(|at| both!(concat, concat_spec, &[at.reals(shape), at.reals(shape)], axis));
        check(|at| both!(split, split_spec, &at.reals(shape), &[len / 2, 0, len - len / 2], axis));
        check(|at| {
            let options = &PermutationOptions::new();
            both!(invert_permutation, invert_permutation_spec, &at.zeros(shape), options)
        });
        for indexed in (0..=2).flat_map(shapes) {
            check(|at| both!(take, take_spec, &at.reals(shape), &at.zeros(&indexed), options));
            let taken = [&shape[..axis as usize], &indexed, &shape[axis as usize + 1..]].concat();
            if is_small_or_empty(&taken) {
                check(|at| {
                    let (grad, indices) = (at.reals(&taken), at.zeros(&indexed));
                    both!(take_backward, take_backward_spec, &grad, &indices, len, options)
                });
            }
        }
    }
}

#[test]
fn selecting_along_an_axis() {
    for (shape, axis) in axes() {
        for options in [ReduceOptions::new(axis), ReduceOptions::flat().keepdims(true)] {
            check(|at| both!(min, min_spec, &at.reals(&shape), &options));
            check(|at| both!(argmax, argmax_spec, &at.reals(&shape), &options));
        }
        for size in [0, 1, 2].into_iter().chain(VAST) {
            check(|at| both!(topk, topk_spec, &at.reals(&shape), size, &TopkOptions::new(axis)));
            for keepdims in [false, true] {
                let options = &SelectBackwardOptions::new(axis).keepdims(keepdims);
                check(|at| {
                    let (grad, indices) = (at.reals(&shape), at.zeros(&shape));
                    both!(select_backward, select_backward_spec, &grad, &indices, size, options)
                });
            }
        }
    }
}

#[test]
fn selecting_from_pairs() {
    for a in (0..=3).flat_map(shapes) {
        for b in (0..=2).flat_map(shapes) {
            check(|at| both!(minimum, minimum_spec, &at.reals(&a), &at.reals(&b)));
            let Ok(spec) = maximum_spec(&Unused(0).reals(&a), &Unused(0).reals(&b)) else {
                continue;
            };
            check(|at| {
                let [grad, a, b] = [spec.shape(), &a, &b].map(|shape| at.reals(shape));
                let options = &PairwiseBackwardOptions::default();
                both!(maximum_backward, maximum_backward_spec, &grad, &a, &b, options)
            });
        }
    }
}

#[test]
fn selecting_boxes() {
    for (count, columns) in [0, 1, 2].into_iter().flat_map(|count| [4, 5, 8].map(|n| (count, n))) {
        for limit in [0, 1].into_iter().chain(VAST) {
            let (mut hard, mut soft, mut pairs) = (
                NmsOptions::default().max_output(limit),
                SoftNmsOptions::new().max_output(limit),
                BoxIouOptions::new(),
            );
            if columns == 5 {
                let angle = Angle::CwRadians;
                (hard, soft, pairs) = (hard.angle(angle), soft.angle(angle), pairs.angle(angle));
            }
            let arrays = |at: Unused, images: &[usize]| {
                let rows = [images, &[count]].concat();
                (at.reals(&[&rows[..], &[columns]].concat()), at.reals(&rows), at.zeros(&rows))
            };
            check(|at| {
                let (boxes, scores, groups) = arrays(at, &[]);
                both!(nms, nms_spec, &boxes, Some(&scores), &hard.clone().groups(&groups))
            });
            check(|at| {
                let (boxes, scores, groups) = arrays(at, &[]);
                both!(soft_nms, soft_nms_spec, &boxes, &scores, &soft.clone().groups(&groups))
            });
            check(|at| {
                let (boxes, scores, groups) = arrays(at, &[]);
                let options = &MergeOptions::default().groups(&groups);
                both!(merge_boxes, merge_boxes_spec, &boxes, Some(&scores), options)
            });
            check(|at| {
                let (a, b) = (arrays(at, &[]).0, at.reals(&[1, columns]));
                both!(box_iou, box_iou_spec, &a, &b, &pairs)
            });
            for images in [0, 1, 2].into_iter().chain(VAST.into_iter().filter(|_| count == 0)) {
                check(|at| {
                    let (boxes, scores, groups) = arrays(at, &[images]);
                    let options = &hard.clone().groups(&groups);
                    both!(nms_padded, nms_padded_spec, &boxes, Some(&scores), options)
                });
            }
        }
    }
}

#[test]
fn detecting() {
    let limits = || [0, 1].into_iter().chain(VAST);
    for outer in shapes(2) {
        for channels in [0, 5, 13].into_iter().chain(VAST) {
            let heads = [
                (HeadLayout::ChannelsFirst, [outer[0], channels, outer[1]]),
                (HeadLayout::ChannelsLast, [outer[0], outer[1], channels]),
            ];
            for (layout, shape) in heads.into_iter().filter(|head| is_small_or_empty(&head.1)) {
                for (candidates, outputs) in limits().flat_map(|n| limits().map(move |m| (n, m))) {
                    let options = (DetectOptions::new().layout(layout).score_threshold(-1.0))
                        .multi_label(candidates % 2 == 1)
                        .check(false)
                        .max_candidates(candidates)
                        .max_output(outputs);
                    check(|at| both!(detect, detect_spec, &at.reals(&shape), &options));
                }
            }
        }
    }
}
