//! Cases that are kept outside the repository.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::skip::skip;

/// The cases in the file `name`, under `$RIFFLEBOX_SHARED` or else `shared` beside the repository.
pub(crate) fn shared_cases(name: &str) -> Option<Vec<Value>> {
    let roots: Vec<PathBuf> = match std::env::var_os("RIFFLEBOX_SHARED") {
        Some(root) => vec![root.into()],
        // The second serves a test binary that is run from the root of another checkout.
        None => {
            vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared"), "../shared".into()]
        }
    };
    let mut paths = roots.iter().map(|root| root.join("cases").join(name));
    let Some(path) = paths.find(|path| path.exists()) else {
        skip(&format!("cases/{name}, which was not found: set RIFFLEBOX_SHARED"));
        return None;
    };
    Some(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
}

/// The numbers of a list, or of a list of lists, in order.
pub(crate) fn numbers(value: &Value) -> Vec<f64> {
    match value.as_array() {
        Some(items) => items.iter().flat_map(numbers).collect(),
        None => vec![value.as_f64().unwrap()],
    }
}
