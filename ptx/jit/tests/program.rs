//! Loading, linking and slicing, none of which needs a worker.

use std::collections::BTreeSet;

use proptest::prelude::*;
use ptx_abi::{Emit, Options, Parameter, Request, Symbol};
use ptx_jit::{Blocks, Error, Linker, Program, VariableKind};
use ptx_parser::Item;

/// The items start on line 2.
fn unit(items: &str) -> String {
    format!(".version 8.0 .target sm_80 .address_size 64\n{items}")
}

/// The units come in a container, so they are only indexed.
fn link(units: &[&str]) -> Result<Program, Error> {
    let mut linker = Linker::default();
    units.iter().try_for_each(|items| linker.add(&ptx_container::bundle::write(&[&unit(items)])))?;
    linker.link()
}

fn request(program: &Program, kernel: &str) -> Request {
    program.request(kernel, "gfx1100".parse().unwrap(), Options::default(), Emit::Code).unwrap()
}

/// `unit:name` for each item of the slice that is not a function's declaration.
fn definitions(request: &Request) -> Vec<String> {
    let mut names = Vec::new();
    for unit in &request.units {
        let fragments = unit.fragments.iter().map(|fragment| (fragment.line, fragment.text.as_str()));
        for item in ptx_parser::parse_fragments(fragments).unwrap().items {
            match item {
                Item::Function(function) if function.body.is_none() => {}
                Item::Function(ptx_parser::Function { name, .. })
                | Item::Variable(ptx_parser::Variable { name, .. })
                | Item::Alias { name, .. } => names.push(format!("{}:{name}", unit.index)),
            }
        }
    }
    names
}

fn symbol(name: &str, unit: Option<u32>) -> Symbol {
    Symbol { name: name.to_owned(), unit }
}

#[test]
fn kernels_are_listed_with_their_parameters() {
    let program = link(&[".func f() {} .entry b(.param .u8 x, .param .f64 y) .reqntid 8 {} .entry a() {}"]).unwrap();
    assert_eq!(program.kernels().collect::<Vec<_>>(), ["b", "a"]);
    let kernel = program.kernel("b").unwrap();
    assert_eq!(kernel.parameters, [Parameter { offset: 0, size: 1 }, Parameter { offset: 8, size: 8 }]);
    assert_eq!((kernel.tuning.required_threads, kernel.header.architecture), (Some([8, 1, 1]), 80));
    assert!(matches!(program.kernel("f"), Err(Error::NoKernel(_))));
}

#[test]
fn only_kernels_that_multiply_matrices_in_blocks_of_no_fixed_shape_are_compiled_for_each() {
    let blocks = |directive: &str, body: &str| {
        let kernel = format!(".func product() {{ wmma.mma; }} .entry k() {directive} {{ {body} }}");
        Program::new(&ptx_container::bundle::write(&[&unit(&kernel)])).unwrap().blocks("k").unwrap()
    };
    let each = |guess| Blocks::Each { guess };
    assert_eq!(blocks(".maxntid 64", "bra gamma; /* mma.sync */"), Blocks::Any);
    assert_eq!(blocks(".reqntid 64", "mma.sync;"), Blocks::Any);
    assert_eq!(blocks("", "call product;"), each(None));
    assert_eq!(blocks(".maxntid 96", "mma.sync;"), each(Some([96, 1, 1])));
    assert_eq!(blocks(".maxntid 96", "mov.u32 r, %tid.y; mma.sync;"), each(Some([32, 3, 1])));
    assert_eq!(blocks(".maxntid 48", "mov.u32 r, %tid.y; mma.sync;"), each(Some([48, 1, 1])));
    assert_eq!(blocks(".maxntid 64, 2", "mov.u32 r, %tid.y; mma.sync;"), each(Some([64, 2, 1])));
    assert_eq!(blocks(".maxntid 2048", "mma.sync;"), each(None));
}

#[test]
fn too_many_parameter_bytes_fail_that_kernel() {
    let error = link(&[".entry k(.param .b8 x[4294967297]) {}"]).unwrap().kernel("k").unwrap_err();
    assert_eq!(error.to_string(), "kernel `k`, line 2: its parameters take 4294967297 bytes, and the limit is 32764");
}

#[test]
fn text_is_checked_at_load_and_containers_are_not() {
    let text = unit(".entry good() {}\n.entry bad() { ? }");
    assert!(matches!(Program::new(text.as_bytes()), Err(Error::Syntax(error)) if error.location.line == 3));
    let program = Program::new(&ptx_container::bundle::write(&[&text])).unwrap();
    assert_eq!(definitions(&request(&program, "good")), ["0:good"]);
}

#[test]
fn a_slice_keeps_its_lines_and_ignores_the_rest_of_the_module() {
    let module = |other| {
        format!(".global .u32 a, b;\n.entry other() {{ {other} }}\n.entry k() {{ mov.u64 x, a; mov.u64 x, b; }}")
    };
    let [one, another] = ["ret;", "trap;"].map(|other| request(&link(&[&module(other)]).unwrap(), "k"));
    assert_eq!(one.units[0].fragments.iter().map(|fragment| fragment.line).collect::<Vec<_>>(), [1, 2, 4]);
    assert_eq!(one, another);
}

#[test]
fn names_resolve_across_units_by_linkage() {
    let program = link(&[
        ".extern .func far(); .weak .func either() {} .func own() {} .entry k() { call far; call either; call own; }",
        ".visible .func either() {} .func own() {} .func unused() {} .visible .func far() { call own; }",
        ".weak .func either() {}",
    ])
    .unwrap();
    let expected = ["0:own", "0:k", "1:either", "1:own", "1:far"];
    assert_eq!(definitions(&request(&program, "k")), expected);
    assert_eq!(definitions(&request(&Program::new(&program.to_image()).unwrap(), "k")), expected);
}

#[test]
fn two_strong_definitions_are_an_error() {
    for units in [&[".visible .func f() {}"; 2][..], &[".global .u32 f; .func f() {}"]] {
        assert!(matches!(link(units), Err(Error::Duplicate(name)) if name == "f"));
    }
}

#[test]
fn the_largest_common_variable_prevails() {
    let program = link(&[".weak .global .b8 v[9];", ".common .global .b8 v[1];", ".common .global .b8 v[4];"]).unwrap();
    assert_eq!(program.variables().collect::<Vec<_>>(), [symbol("v", None)]);
    assert_eq!(program.variable(&symbol("v", None)).unwrap().size, 4);
}

#[test]
fn an_indirect_call_reaches_every_function_whose_address_is_taken() {
    let program = link(&["
        .extern .func vprintf(); .func in_table() {} .func in_code() {} .func called() {}
        .func renamed(); .alias renamed, in_table;
        .global .u64 table[1] = {renamed};
        .entry maker() { mov.u64 x, in_code; call called; call vprintf; }
        .entry user() { call pointer, (), prototype; }"])
    .unwrap();
    assert_eq!(request(&program, "maker").indirect_targets, []);
    let user = request(&program, "user");
    assert_eq!(user.indirect_targets, [symbol("in_table", Some(0)), symbol("in_code", Some(0))]);
    assert_eq!(definitions(&user), ["0:in_table", "0:in_code", "0:user"]);
    let table = program.variable(&symbol("table", Some(0))).unwrap();
    assert_eq!(table.bytes, user.indirect_targets[0].function_address().to_le_bytes());
}

#[test]
fn variables_get_the_addresses_of_others() {
    let program = link(&[
        ".extern .global .u32 far; .extern .global .u32 nowhere; .extern .shared .b8 dynamic[];
         .const .align 32 .u64 whole[3] = {7, generic(far)+4};
         .global .u8 part[2] = {0xff00(far), 0xff(far+1)};
         .global .u64 dangling = nowhere;",
        ".visible .global .attribute(.managed) .u32 far;",
    ])
    .unwrap();
    let variable = |name| program.variable(&program.find_variable(name).unwrap());
    let address = |target: &Symbol| if *target == symbol("far", None) { Ok(0x1_0000_2200) } else { Err(()) };
    let whole = variable("whole").unwrap();
    assert_eq!((whole.kind, whole.size, whole.alignment), (VariableKind::Const, 24, 32));
    assert_eq!(whole.relocated(address), Ok([7, 0x1_0000_2204].map(u64::to_le_bytes).concat()));
    assert_eq!(variable("part").unwrap().relocated(address), Ok(vec![0x22, 1]));
    assert_eq!(variable("far").unwrap().kind, VariableKind::Managed);
    assert!(matches!(variable("dangling"), Err(Error::Undefined { name, .. }) if name == "nowhere"));
    assert_eq!(program.find_variable("dynamic"), None);
}

proptest! {
    #[test]
    fn a_slice_is_exactly_what_the_call_graph_reaches(
        functions in prop::collection::vec((0..3_usize, prop::collection::vec(0..8_usize, 0..3)), 8),
    ) {
        let declarations: String = (0..8).map(|number| format!(".extern .func f{number}();")).collect();
        let mut units = vec![declarations; 3];
        units[0] += ".entry k() { call f0; }";
        for (number, (unit, callees)) in functions.iter().enumerate() {
            let calls: String = callees.iter().map(|callee| format!("call f{callee};")).collect();
            units[*unit] += &format!(".visible .func f{number}() {{ {calls} }}");
        }
        let (mut reached, mut pending) = (BTreeSet::from(["0:k".to_owned()]), vec![0]);
        while let Some(number) = pending.pop() {
            let (unit, callees) = &functions[number];
            if reached.insert(format!("{unit}:f{number}")) {
                pending.extend(callees);
            }
        }
        let program = link(&units.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(BTreeSet::from_iter(definitions(&request(&program, "k"))), reached);
    }
}

#[test]
fn static_shared_memory_is_ruled_out_only_where_none_is_declared() {
    let declares = |outer: &str, inner: &str| {
        let text = unit(&format!("{outer} .entry k() {{ .reg .b32 %r; {inner} ld.shared.b32 %r, [s]; }}"));
        Program::new(&ptx_container::bundle::write(&[&text])).unwrap().may_declare_shared("k").unwrap()
    };
    assert!(!declares(".extern .shared .b8 s[]; .shared .b32 unused;", ""));
    assert!([".shared .b32 s;", ".weak.shared .b32 s;"].iter().all(|outer| declares(outer, "")));
    assert!([".shared .b32 s;", "here:.shared .b32 s;"].iter().all(|inner| declares("", inner)));
}
