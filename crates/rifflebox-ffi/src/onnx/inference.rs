//! The types and shapes of a node's outputs, when a model is loaded.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use ort_sys::{OrtCustomOp, OrtOpAttrType, OrtShapeInferContext, OrtStatusPtr};
use rifflebox::registry::{Length, Symbols, Traced, TracedArray};

use super::api::{Api, element_type, no_attribute};
use super::{ATTRIBUTE, CustomOp};
use crate::call::Item;
use crate::error::Result;
use crate::text::{self, Use};

pub(super) unsafe extern "system" fn infer(
    op: *const OrtCustomOp,
    context: *mut OrtShapeInferContext,
) -> OrtStatusPtr {
    // SAFETY: the runtime passes one of our operators, and its node.
    unsafe {
        let op = CustomOp::at(op);
        op.api.status_of(|| set_outputs(op, context).map_err(|error| error.about(op.operator.name)))
    }
}

/// # Safety
///
/// `context` must be alive, as for the functions below.
unsafe fn set_outputs(op: &CustomOp, context: *mut OrtShapeInferContext) -> Result<()> {
    let (&CustomOp { api, operator, .. }, names) = (op, Names::default());
    // SAFETY: the caller vouches for the context, which owns the attribute.
    let (arguments, inputs) = unsafe {
        let find = api.ShapeInferContext_GetAttribute;
        let attribute =
            api.fetch(|out| find(context, ATTRIBUTE.as_ptr(), out)).map_err(|_| no_attribute())?;
        if attribute.is_null() {
            return Err(no_attribute());
        }
        let kind = OrtOpAttrType::ORT_OP_ATTR_STRING;
        let text =
            api.text(|text, size| (api.ReadOpAttr)(attribute, kind, text.cast(), *size, size))?;
        let count = api.fetch(|out| (api.ShapeInferContext_GetInputCount)(context, out))?;
        let inputs = (0..count).map(|number| input(api, context, number, &names));
        (text, inputs.collect::<Result<Vec<_>>>()?)
    };
    let (may_lack_rank, has_open_size) = (Cell::new(false), Cell::new(false));
    let call = text::parse(operator, &arguments, |number, usage| {
        let input = text::nth(&inputs, number)?;
        Ok(match usage {
            Use::Array => {
                may_lack_rank.set(may_lack_rank.get() || input.shape().is_empty());
                Item::Array(input.clone())
            }
            Use::Size => {
                has_open_size.set(true);
                Item::Size(names.fresh())
            }
        })
    })?;
    // The runtime shows an unknown rank as zero. There, and where a rule needs the value of a size,
    // the model has to declare the outputs.
    let specs = match operator.traced_specs(&call.values()?) {
        _ if may_lack_rank.get() => return Ok(()),
        Err(_) if has_open_size.get() => return Ok(()),
        specs => specs?,
    };
    let rows = names.fresh();
    for (number, spec) in specs.iter().enumerate() {
        let mut shape = spec.shape().to_vec();
        if number < operator.counted_results {
            shape[0] = rows;
        }
        // SAFETY: the caller vouches for the context.
        unsafe { set_output(api, context, number, &TracedArray::new(spec.dtype(), &shape)) }?;
    }
    Ok(())
}

unsafe fn input<'n>(
    api: Api,
    context: *mut OrtShapeInferContext,
    number: usize,
    names: &'n Names,
) -> Result<TracedArray<'n>> {
    // SAFETY: the context owns the description, and that its symbols.
    unsafe {
        let info =
            api.fetch(|out| (api.ShapeInferContext_GetInputTypeShape)(context, number, out))?;
        let (dtype, lengths) = api.describe(format_args!("input {number}"), info)?;
        let mut symbols = vec![c"".as_ptr(); lengths.len()];
        api.check((api.GetSymbolicDimensions)(info, symbols.as_mut_ptr(), symbols.len()))?;
        let length = |(&length, symbol): (&i64, _)| match CStr::from_ptr(symbol) {
            _ if length >= 0 => Traced::Known(length as usize),
            name if name.is_empty() => names.fresh(),
            name => names.symbol(name.to_string_lossy().into()),
        };
        Ok(TracedArray::new(dtype, &Vec::from_iter(lengths.iter().zip(symbols).map(length))))
    }
}

unsafe fn set_output(
    api: Api,
    context: *mut OrtShapeInferContext,
    number: usize,
    spec: &TracedArray<'_>,
) -> Result<()> {
    let (shape, rank) = (spec.shape().iter(), spec.shape().len());
    let lengths = Vec::from_iter(shape.clone().map(|each| each.known().map_or(-1, |n| n as i64)));
    let names = Vec::from_iter(shape.map(|length| match length {
        Traced::Known(_) => CString::default(),
        symbol => CString::new(symbol.to_string()).unwrap_or_default(),
    }));
    let mut names = Vec::from_iter(names.iter().map(|name| name.as_ptr()).chain([ptr::null()]));
    // SAFETY: the calls copy what they are given, and the description is released once.
    unsafe {
        let info = api.fetch(|out| (api.CreateTensorTypeAndShapeInfo)(out))?;
        let outcome = (|| {
            api.check((api.SetTensorElementType)(info, element_type(spec.dtype())))?;
            api.check((api.SetDimensions)(info, lengths.as_ptr(), rank))?;
            api.check((api.SetSymbolicDimensions)(info, names.as_mut_ptr(), rank))?;
            api.check((api.ShapeInferContext_SetOutputTypeShape)(context, number, info))
        })();
        (api.ReleaseTensorTypeAndShapeInfo)(info);
        outcome
    }
}

/// ONNX's symbols, which are only names. What they leave open is checked when the node runs.
#[derive(Default)]
struct Names(RefCell<Vec<String>>);

impl Names {
    fn symbol(&self, name: String) -> Traced<'_> {
        let mut names = self.0.borrow_mut();
        names.push(name);
        Traced::Symbol(self, names.len() - 1)
    }

    /// The runtime takes lengths of one name to be equal, so a name is never given out twice.
    fn fresh(&self) -> Traced<'_> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        self.symbol(format!("rifflebox_{}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Symbols for Names {
    fn name(&self, symbol: usize) -> String {
        self.0.borrow()[symbol].clone()
    }

    fn fixed(&self, _: usize) -> Option<usize> {
        None
    }

    fn can_equal(&self, _: Traced<'_>, _: Traced<'_>) -> bool {
        true
    }

    fn plus(&self, _: Traced<'_>, _: Traced<'_>) -> Option<Traced<'_>> {
        Some(self.fresh())
    }

    fn broadcast(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>> {
        Some(match (a, b) {
            (Traced::Known(1), symbol) | (symbol, Traced::Known(1)) => {
                self.symbol(symbol.to_string())
            }
            (Traced::Known(length), _) | (_, Traced::Known(length)) => Traced::Known(length),
            _ if a.to_string() == b.to_string() => self.symbol(a.to_string()),
            _ => self.fresh(),
        })
    }
}
