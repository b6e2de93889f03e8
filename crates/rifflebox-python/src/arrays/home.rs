//! The library, device and stream that one call runs in.

use pyo3::prelude::*;
use rifflebox::{Device, View};

use super::bytewise::MAX_RANK;
use super::foreign::Handshakes;
use super::{Array, Contents, Library, Memory, Operand, Origin, Place, foreign, scalars, torch};
use crate::error::{Error, Result};
use crate::name::{Name, RESULT};

/// It is that of the call's first array, the leader. With lists alone it is NumPy.
pub(crate) struct Home<'py> {
    pub(super) py: Python<'py>,
    leader: Name,
    pub(super) place: Place,
    pub(super) device: Device,
    pub(super) target: Target<'py>,
    /// Only on a GPU, with a foreign array in the call.
    pub(super) handshakes: Option<Box<Handshakes<'py>>>,
}

/// The library that results go to.
pub(super) enum Target<'py> {
    Numpy,
    Torch(torch::Target<'py>),
    Foreign(Box<foreign::Target<'py>>),
}

impl<'py> Home<'py> {
    /// Finds the home, and brings the lists and scalars to it. `out` leads if there is no array.
    pub(crate) fn of(
        py: Python<'py>,
        operands: &mut [Operand<'py>],
        out: Option<&Bound<'py, PyAny>>,
    ) -> Result<Self> {
        let (mut home, mut lists) = (None, Vec::new());
        for operand in operands {
            if operand.origin != Origin::Array {
                lists.push(operand);
                continue;
            }
            let home = match &mut home {
                Some(home) => home,
                None => home.insert(Self::beside(operand.name, &operand.array)?),
            };
            if operand.array.loan.is_some() || matches!(home.target, Target::Foreign(_)) {
                home.admit(operand)?;
            }
        }
        if let (None, Some(out)) = (&home, out) {
            let array = Array::read("out".into(), Contents::Bytes, out)?;
            home = array.map(|array| Self::beside("out".into(), &array)).transpose()?;
        }
        let home = home.unwrap_or_else(|| {
            let (leader, place, device) = (RESULT, Place::Cpu, Device::Cpu);
            Self { py, leader, place, device, target: Target::Numpy, handshakes: None }
        });
        for list in lists {
            let Operand { name, array, contents, origin } = list;
            match &home.target {
                Target::Torch(target) if *origin == Origin::List => {
                    *array = target.upload(*name, *contents, &array.object)?;
                }
                Target::Torch(target) if home.place != Place::Cpu => {
                    scalars::move_to(target, array)?;
                }
                Target::Foreign(target) => target.upload(list)?,
                _ => {}
            }
        }
        Ok(home)
    }

    fn beside(leader: Name, array: &Array<'py>) -> Result<Self> {
        let (place, mut handshakes) = (array.memory.place, None);
        let target = match (array.library, &array.loan) {
            (Library::Torch(access), _) => Target::Torch(torch::Target::beside(array, access)),
            (_, Some(loan)) => {
                Target::Foreign(Box::new(foreign::Target::beside(leader, loan, &mut handshakes)?))
            }
            _ => Target::Numpy,
        };
        let device = match (&target, place) {
            (Target::Torch(target), Place::Cuda(ordinal)) => {
                Device::Cuda(target.current_stream(ordinal)?)
            }
            (Target::Foreign(target), _) => target.device.clone(),
            _ => Device::Cpu,
        };
        Ok(Self { py: array.object.py(), leader, place, device, target, handshakes })
    }

    /// Views an operand in place. A bytewise one shows its type and shape, but repeats its first
    /// element: [`Self::view_bytes`] gives the view to copy from.
    #[inline]
    pub(crate) fn view<'a>(&'a self, operand: &'a Operand<'py>) -> Result<View<'a>> {
        let Memory { data, shape, strides, is_bytewise, .. } = self.expect_here(operand)?;
        let strides = if *is_bytewise { &[0; MAX_RANK][..shape.len()] } else { &strides[..] };
        let dtype = operand.viewed_dtype();
        // SAFETY: the array's library has described this memory, which is on this device, and the
        // borrow of the operand keeps it alive. On a GPU, freed memory is reused in stream order
        // only, which `Handshakes` extends to other libraries' streams.
        // As with the libraries' own operators, no other thread may change it during the call.
        let view = unsafe { View::from_raw_parts(*data, dtype, shape, strides, &self.device) };
        view.map_err(|error| Error::about(operand.name, error))
    }

    #[inline]
    pub(super) fn expect_here<'a>(&self, operand: &'a Operand<'py>) -> Result<&'a Memory> {
        let Operand { name, array, .. } = operand;
        let (there, here, leader) = (array.memory.place, self.place, self.leader);
        if there != here {
            return Err(Error::value(format!("{name} is on {there}, but {leader} is on {here}")));
        }
        Ok(&array.memory)
    }
}
