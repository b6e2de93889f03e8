//! Checking a program's structs against the host's, when a test compiles it.
//!
//! The host's layouts become `static_assert`s after the program's text. NVRTC has no `offsetof`,
//! and the `__INTADDR__` that stands in for it is not documented, so users' builds go without.

use super::layout::{Field, Layout, Parts, Twin};
use super::{Program, Source};

/// The program, such that it compiles only if its twins have the host's layouts.
///
/// # Panics
///
/// If a kernel's parameter is not among the twins.
pub(super) fn with_checks(program: &Program) -> Program {
    let Program { main, headers, twins, .. } = *program;
    for source in headers.iter().copied().flatten().chain([&main]) {
        for declaration in source.text.split("(PARAMETER ").skip(1) {
            let name = declaration.split(' ').next().unwrap();
            let is_listed = twins.iter().any(|twin| twin.0 == name);
            assert!(is_listed, "{} takes a {name}, which is not among its twins", source.name);
        }
    }
    // Counting fields declares variables that nothing uses.
    let mut text = format!("{}\n#pragma nv_diag_suppress 177\n", main.text);
    text.extend(twins.iter().map(checks_of_twin));
    Program { main: Source { text: text.leak(), ..main }, ..*program }
}

fn checks_of_twin(&(name, layout): &Twin) -> String {
    let align = assertion(&format!("alignof({name})"), layout.align, name, "alignment");
    let checks = checks(name, "", 0, layout);
    format!("inline void check_layout(const {name}& twin) {{\n{align}{checks}}}\n")
}

/// For what lies at `path`, such as `.walk.axes[0]`, and at `offset` in the twin of this `name`.
fn checks(name: &str, path: &str, offset: usize, layout: &Layout) -> String {
    let subject = format!("{name}{path}");
    let mut text = assertion(&format!("sizeof(twin{path})"), layout.size, &subject, "size");
    if !path.is_empty() {
        let address = format!("__INTADDR__(&(*({name}*)0){path})");
        text += &assertion(&address, offset, &subject, "offset");
    }
    match layout.parts {
        // The twin of an array of numbers may be a struct of them.
        Parts::None | Parts::Elements(Layout { parts: Parts::None, .. }) => {}
        Parts::Elements(element) => text += &checks(name, &format!("{path}[0]"), offset, element),
        Parts::Fields(fields) | Parts::Flattened(fields) => {
            let fields = flattened(fields, offset);
            // This fails if the twin has more fields, even ones that fit in the host's padding.
            let names: Vec<_> = fields.iter().map(|field| field.0).collect();
            text += &format!("{{ auto& [{}] = twin{path}; }}\n", names.join(", "));
            for (field, offset, layout) in fields {
                text += &checks(name, &format!("{path}.{field}"), offset, layout);
            }
        }
    }
    text
}

/// The fields as the kernels declare them, with offsets from `start` on.
fn flattened(fields: &[Field], start: usize) -> Vec<Field> {
    let declared = |&(name, offset, layout): &Field| match layout.parts {
        Parts::Flattened(inner) => flattened(inner, start + offset),
        _ => vec![(name, start + offset, layout)],
    };
    fields.iter().flat_map(declared).collect()
}

fn assertion(found: &str, expected: usize, subject: &str, property: &str) -> String {
    let message = format!("the {property} of {subject} is {expected} on the host");
    format!("static_assert({found} == {expected}, \"{message}\");\n")
}

mod tests {
    use super::*;
    use crate::cuda::{PRELUDE, nvrtc, twin};

    kernel_struct! {
        struct Job {
            count: u32,
            step: u32,
            pairs: [Pair; 2],
            tail: Tail,
        }
    }

    kernel_struct! {
        struct Pair {
            wide: u64,
            flag: bool,
        }
    }

    kernel_struct! {
        @flattened
        struct Tail {
            last: u64,
        }
    }

    const TEXT: &str = r#"#include "prelude.cuh"
        struct Pair { u64 wide; bool flag; };
        struct Job { u32 count, step; Pair pairs[2]; u64 last; };
        KERNEL(1, 1) run(PARAMETER Job job) {}"#;
    const PROGRAM: Program = Program {
        main: Source { name: "a.cu", text: TEXT },
        headers: &[&[PRELUDE]],
        constants: &[],
        twins: &[twin::<Job>("Job")],
    };

    #[test]
    fn kernels_compile_only_with_the_layouts_of_the_host() {
        if !crate::testing::has_nvrtc() {
            return;
        }
        let compile = |text: String| {
            let main = Source { text: text.leak(), ..PROGRAM.main };
            nvrtc::compile(&with_checks(&Program { main, ..PROGRAM }), None, 80, &[])
        };
        compile(TEXT.into()).unwrap();
        let table = [
            ("count, step", "step, count", "the offset of Job.count is 0 on the host"),
            ("u64 last", "u32 last", "the size of Job.last is 8 on the host"),
            ("bool flag", "u16 flag", "the size of Job.pairs[0].flag is 1 on the host"),
            ("pairs[2]", "pairs[3]", "the size of Job.pairs is 32 on the host"),
            ("struct Job", "struct alignas(16) Job", "the alignment of Job is 8 on the host"),
            ("u64 last", "u64 end", "has no member \"last\""),
            ("bool flag", "bool flag, other", "binding"),
        ];
        for (right, wrong, expected) in table {
            let message = compile(TEXT.replace(right, wrong)).unwrap_err().to_string();
            assert!(message.contains(expected), "{wrong}: {message}");
        }
    }

    #[test]
    #[should_panic = "a.cu takes a Job, which is not among its twins"]
    fn a_parameter_must_be_listed() {
        with_checks(&Program { twins: &[], ..PROGRAM });
    }
}
