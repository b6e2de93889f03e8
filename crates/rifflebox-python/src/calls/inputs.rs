//! Reading the arrays of a call, and what stands for them.

use pyo3::prelude::*;
use rifflebox::registry::{Contents, Family, Kind};
use rifflebox::{BoxFormat, DType};
use smallvec::SmallVec;

use super::arguments::Call;
use crate::arrays::{Clamped, Numbering, Operand};
use crate::error::Result;
use crate::name::Name;
use crate::options::{items, text};
use crate::vectors::reserve;

pub(super) type Operands<'py> = SmallVec<[Operand<'py>; 3]>;

/// Fills `operands` in place, since `concat` would otherwise spend more time on moving descriptions
/// than on getting them. With `first_piece`, that alone is read of a list of arrays.
#[inline]
pub(super) fn read<'py>(
    call: &Call<'_, 'py>,
    first_piece: Option<Bound<'py, PyAny>>,
    operands: &mut Operands<'py>,
) -> Result<Clamped<'py>> {
    let (operator, mut clamped) = (call.operator, Clamped::default());
    let mut numbering = Numbering::default();
    let takes_scalars = operator.has_one_dtype && operator.family != Family::Boxes;
    for (parameter, object) in call.inputs() {
        let name = parameter.public_name;
        match parameter.kind {
            Kind::Arrays(contents) if first_piece.is_some() => {
                let first = first_piece.clone().expect("there is one");
                push(operands, Operand::unread(Name::item(name, 0), contents, first)).read()?;
            }
            Kind::Arrays(contents) => {
                let objects = items(name, object, "a sequence of arrays")?;
                reserve(operands, objects.size_hint().0)?;
                for (place, object) in objects.enumerate() {
                    push(operands, Operand::unread(Name::item(name, place), contents, object?))
                        .read()?;
                }
            }
            Kind::Array(contents) => {
                let operand =
                    push(operands, Operand::unread(name.into(), contents, object.clone()));
                match contents {
                    Contents::Integers => clamped = operand.read_integers(object)?,
                    Contents::Labels => operand.read_labels(object, &mut numbering)?,
                    _ if takes_scalars => operand.read_or_hold_scalar()?,
                    _ => operand.read()?,
                }
            }
            _ => unreachable!("inputs are arrays"),
        }
    }
    if operator.has_one_dtype {
        Operand::import_leader(operands)?;
    }
    if operator.family == Family::Boxes && operands.iter().any(Operand::is_empty_list) {
        shape_empty_lists(call, operands)?;
    }
    if operator.has_one_dtype {
        let alike = operands.iter().take_while(|each| each.contents() != Contents::Labels).count();
        Operand::match_dtypes(&mut operands[..alike], call.inputs().map(|(_, object)| object))?;
    }
    Ok(clamped)
}

fn push<'o, 'py>(operands: &'o mut Operands<'py>, operand: Operand<'py>) -> &'o mut Operand<'py> {
    operands.push(operand);
    operands.last_mut().expect("one was just pushed")
}

/// `[]` is no boxes, and no values beside them, but it cannot show their other axes.
#[cold]
fn shape_empty_lists(call: &Call<'_, '_>, operands: &mut Operands<'_>) -> Result<()> {
    let leading = 1 + usize::from(call.operator.takes_batch);
    let is_boxes = |operand: &Operand<'_>| operand.contents() == Contents::Boxes;
    let shown =
        operands.iter().filter(|each| is_boxes(each)).find(|each| each.shape().len() > leading);
    let columns = match (shown, call.named("box_format"), call.named("angle")) {
        (Some(boxes), ..) => boxes.shape()[leading..].to_vec(),
        (_, Some(format), _) => vec![text("box_format", format)?.parse::<BoxFormat>()?.columns()],
        (_, _, Some(_)) => vec![BoxFormat::Cxcywha.columns()],
        _ => vec![BoxFormat::Xyxy.columns()],
    };
    for operand in operands.iter_mut().filter(|operand| operand.is_empty_list()) {
        let images = operand.shape()[0];
        let columns = if is_boxes(operand) { &columns[..] } else { &[] };
        operand.widen_empty_list(DType::F64, &[&[images, 0][2 - leading..], columns].concat())?;
    }
    Ok(())
}
