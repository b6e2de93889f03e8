//! `split` against its reference, on every backend.

use rand::Rng;

use super::*;
use crate::DType::*;
use crate::Device;
use crate::ErrorKind::{Memory, Value};
use crate::ops::concat::tests::cuts::{self, Cut, test_every_cut};
use crate::testing::bytes::{Bytes, Call, Expected, Trials};
use crate::testing::refused;

#[derive(Debug)]
struct Split {
    axis: isize,
    sizes: Vec<usize>,
    is_wanted: Vec<bool>,
}

impl Split {
    fn all(sizes: &[usize], axis: isize) -> Self {
        Self { axis, sizes: sizes.into(), is_wanted: vec![true; sizes.len()] }
    }

    fn wanted<T>(&self, pieces: Vec<T>) -> Vec<T> {
        assert_eq!(pieces.len(), self.sizes.len());
        let pieces = pieces.into_iter().zip(&self.is_wanted);
        pieces.filter_map(|(piece, is_wanted)| is_wanted.then_some(piece)).collect()
    }
}

impl Call for Split {
    fn name(&self) -> &str {
        "split"
    }

    fn reference(&self, inputs: &[Bytes]) -> Expected {
        Expected::exactly(self.wanted(reference::split(&inputs[0], &self.sizes, self.axis)))
    }

    fn specs(&self, inputs: &[View<'_>]) -> Result<Vec<TensorSpec>> {
        Ok(self.wanted(split_spec(&inputs[0], &self.sizes, self.axis)?))
    }

    fn allocating(&self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        Ok(self.wanted(split(&inputs[0], &self.sizes, self.axis)?))
    }

    fn filling(&self, inputs: &[View<'_>], out: Vec<ViewMut<'_>>) -> Result<()> {
        let mut given = out.into_iter();
        let item = |is_wanted: &bool| is_wanted.then(|| given.next()).flatten();
        let mut out: Vec<_> = self.is_wanted.iter().map(item).collect();
        split_into(&inputs[0], &self.sizes, self.axis, &mut out)
    }
}

/// Checks all the pieces, and at times some of them too.
fn check(trials: &mut Trials, cut: Cut) {
    let x = trials.noise(cut.dtype, &cut.shape(cut.sizes.iter().sum()));
    let mut call = Split::all(&cut.sizes, trials.spelling(cut.axis, x.shape.len()));
    if x.data.len() < 500_000 && trials.rng.random_ratio(1, 3) {
        call.is_wanted.fill_with(|| trials.rng.random_ratio(2, 3));
        trials.check(&call, vec![x.clone()], &[cut.whole], &cut.pieces);
        call.is_wanted.fill(true);
    }
    trials.check(&call, vec![x], &[cut.whole], &cut.pieces);
}

test_every_cut!(check);

#[test]
fn refusals() {
    let trials = &mut Trials::on_every_backend();
    #[rustfmt::skip]
    let table: [(&[usize], &[usize], _, _, _); 8] = [
        (&[], &[1], 0, Value, "axis is 0, but x has rank 0"),
        (&[2, 3], &[3], 2, Value, "axis is 2, but x has rank 2"),
        (&[2, 3], &[2], -3, Value, "axis is -3, but x has rank 2"),
        (&[2, 3], &[1, 1], -1, Value, "sizes sum to 2, but axis 1 has length 3"),
        (&[2, 3], &[1, 2], 0, Value, "sizes sum to 3, but axis 0 has length 2"),
        (&[2, 3], &[], 0, Value, "sizes sum to 0, but axis 0 has length 2"),
        (&[2, 3], &[usize::MAX, 3], 0, Value, "sizes sum to 18446744073709551618, but axis 0 has length 2"),
        (&[2, 1 << 57], &[0, 2], 0, Memory, "cannot allocate"),
    ];
    for (shape, sizes, axis, kind, message) in table {
        trials.refuses(&Split::all(sizes, axis), &[(F32, shape)], kind, message, None);
    }
    let x = trials.noise(F32, &[2, 6]);
    trials.refuses_wrong_operands(&Split::all(&[1, 2, 3], 1), &[("x", x)], "out[2]");
}

#[test]
fn an_empty_axis_may_have_no_pieces() {
    assert!(split(&View::new::<u8>(&[], &[2, 0]).unwrap(), &[], 1).unwrap().is_empty());
}

#[test]
fn outputs_must_be_as_many_as_the_sizes_and_apart() {
    let x = View::new(&[1u8, 2, 3, 4, 5, 6], &[6]).unwrap();
    let shared = "split: out[2] shares memory with out[0]";
    // The start and the stride of each output.
    let table: [(&[_], _); 5] = [
        (&[(0, 1), (2, 1)], Some("split: out has 2 items, but sizes has 3")),
        (&[(0, 1), (4, 1), (1, 1)], Some(shared)),
        (&[(3, -1), (4, 1), (1, 1)], Some(shared)),
        (&[(0, 2), (4, 1), (1, 2)], Some(shared)),
        (&[(4, 1), (3, -1), (0, 1)], None),
    ];
    for (places, message) in table {
        let mut memory = [0u8; 6];
        let data = memory.as_mut_ptr();
        // SAFETY: the elements are in `memory`, and a call refuses outputs that overlap.
        let view = |&(start, stride)| unsafe {
            ViewMut::from_raw_parts(data.add(start), U8, &[2], &[stride], &Device::Cpu).ok()
        };
        let result = split_into(&x, &[2; 3], 0, &mut places.iter().map(view).collect::<Vec<_>>());
        match message {
            Some(message) => refused(result, Value, message, None).unwrap(),
            None => result.unwrap(),
        }
        assert_eq!(memory, if message.is_some() { [0; 6] } else { [5, 6, 4, 3, 1, 2] });
    }
}
