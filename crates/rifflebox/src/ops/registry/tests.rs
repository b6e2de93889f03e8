//! What holds for every description, and a call made from one alone.

use std::cell::RefCell;

use super::*;
use crate::{DType, ErrorKind};

fn operator(name: &str) -> &'static Operator {
    find(name).unwrap()
}

/// The `given` arguments, and defaults for the rest.
fn call<'a, A: Shaped>(operator: &Operator, given: &[(&str, Value<'a, A>)]) -> Vec<Value<'a, A>> {
    let value = |parameter: &Parameter| {
        let given = given.iter().find(|(name, _)| *name == parameter.name);
        given.map(|(_, value)| *value).unwrap_or_else(|| parameter.default_value().unwrap())
    };
    operator.parameters.iter().map(value).collect()
}

#[test]
fn every_description_is_well_formed() {
    for (place, operator) in OPERATORS.iter().enumerate() {
        assert!(OPERATORS[..place].iter().all(|other| other.name != operator.name));
        for (place, parameter) in operator.parameters.iter().enumerate() {
            assert_eq!(operator.find(parameter.name), Some(place));
            assert_eq!(
                parameter.default_value::<TensorSpec>().is_some(),
                parameter.default.is_some()
            );
        }
        let mut added = operator.parameters.iter().skip_while(|parameter| !parameter.is_added);
        assert!(added.all(|parameter| parameter.is_added && parameter.default.is_some()));
    }
}

#[test]
fn a_call_needs_nothing_but_the_description() {
    let nms = operator("nms");
    let boxes = View::new(&[0, 0, 10, 10, 1, 0, 11, 10, 50, 50, 60, 60], &[3, 4]).unwrap();
    let values = call(nms, &[("boxes", Value::Array(&boxes)), ("scores", Value::None)]);
    assert_eq!(nms.specs(&values).unwrap()[..], [TensorSpec::new(DType::I64, &[3])]);
    let mut rows = [-1i64; 3];
    let count = nms.run(&values, &mut [Some(ViewMut::new(&mut rows, &[3]).unwrap())]).unwrap();
    assert_eq!((count, rows), (2, [0, 2, -1]));
}

#[test]
fn a_front_ends_mistake_is_an_error() {
    let (topk, x) = (operator("topk"), View::new(&[1, 2], &[2]).unwrap());
    let values = call(topk, &[("x", Value::Array(&x)), ("k", Value::Size(1))]);
    let wrong_kind = call(topk, &[("x", Value::Array(&x)), ("k", Value::Flag(true))]);
    let errors = [
        topk.specs(&values[..3]).map(drop),
        topk.specs(&wrong_kind).map(drop),
        topk.run(&values, &mut [None, None]).map(drop),
    ];
    assert_eq!(errors.map(|error| error.unwrap_err().kind()), [ErrorKind::Type; 3]);
}

/// Symbols as text, with a note of each equality that a rule assumes.
#[derive(Default)]
struct Names {
    symbols: RefCell<Vec<String>>,
    assumed: RefCell<Vec<String>>,
}

impl Names {
    fn symbol(&self, name: String) -> Traced<'_> {
        self.symbols.borrow_mut().push(name);
        Traced::Symbol(self, self.symbols.borrow().len() - 1)
    }
}

impl Symbols for Names {
    fn name(&self, symbol: usize) -> String {
        self.symbols.borrow()[symbol].clone()
    }

    fn fixed(&self, _: usize) -> Option<usize> {
        None
    }

    fn can_equal(&self, a: Traced<'_>, b: Traced<'_>) -> bool {
        self.assumed.borrow_mut().push(format!("{a} = {b}"));
        true
    }

    fn plus(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>> {
        Some(self.symbol(format!("{a} + {b}")))
    }

    fn broadcast(&self, a: Traced<'_>, b: Traced<'_>) -> Option<Traced<'_>> {
        Some(self.symbol(format!("{a} | {b}")))
    }
}

#[test]
fn a_rule_works_with_symbols() {
    let (names, concat) = (Names::default(), operator("concat"));
    let [m, n] = ["m", "n"].map(|name| names.symbol(name.into()));
    let arrays = [[m, 4.into()], [2.into(), n]].map(|shape| TensorSpec::new(DType::F32, &shape));
    let specs = concat.traced_specs(&call(concat, &[("arrays", Value::Arrays(&arrays))])).unwrap();
    assert_eq!(format!("{:?}", specs[0].shape()), "[0 + m + 2, 4]");
    assert_eq!(*names.assumed.borrow(), ["n = 4"]);
}
