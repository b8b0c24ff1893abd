//! Collects what a set of headers declares, with every type already spelled in Rust.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use library_manifest::LIBRARIES;

use super::clang::{Node, Unit};
use super::types::{Names, identifier};

pub struct Enum {
    pub name: String,
    pub values: Vec<(String, i64)>,
}

pub struct Record {
    pub name: String,
    pub is_union: bool,
    pub alignment: Option<i64>,
    pub fields: Vec<Variable>,
}

pub struct Variable {
    pub name: String,
    pub ty: String,
}

pub struct Function {
    pub parameters: Vec<Variable>,
    pub result: String,
}

impl Function {
    /// As the macros of the libraries take it.
    pub fn row(&self, name: &str) -> String {
        format!("fn {name}({}) -> {};", self.parameter_list(), self.result)
    }

    pub fn parameter_list(&self) -> String {
        self.parameters.iter().map(|Variable { name, ty }| format!("{name}: {ty}")).collect::<Vec<_>>().join(", ")
    }
}

pub struct Api {
    pub names: Names,
    pub handles: Vec<String>,
    pub aliases: Vec<Variable>,
    pub enums: Vec<Enum>,
    pub records: Vec<Record>,
    pub constants: Vec<(Variable, String)>,
    pub functions: BTreeMap<String, Function>,
}

impl Api {
    pub fn new(names: Names) -> Self {
        let (handles, aliases, enums, records, constants, functions) = Default::default();
        Self { names, handles, aliases, enums, records, constants, functions }
    }

    /// Takes over what was collected with this one's names.
    pub fn add_types(&mut self, mut later: Self) {
        later.constants.retain(|(new, _)| self.constants.iter().all(|(known, _)| known.name != new.name));
        self.names = later.names;
        self.handles.extend(later.handles);
        self.aliases.extend(later.aliases);
        self.enums.extend(later.enums);
        self.records.extend(later.records);
        self.constants.extend(later.constants);
    }

    /// Types that `names` already has are taken to be declared elsewhere.
    pub fn collect(unit: &Unit, names: Names) -> Result<Self> {
        let mut api = Self::new(names);
        let declarations: Vec<_> = unit.declarations.iter().filter(|node| !node.name.starts_with("__")).collect();
        let definitions = api.name_definitions(&declarations);
        for node in declarations {
            match (node.kind.as_str(), definitions.get(node.id.as_str())) {
                ("EnumDecl", Some(name)) => api.add_enum(node, name),
                ("RecordDecl", Some(name)) => api.add_record(node, name),
                ("TypedefDecl", _) => api.add_typedef(node),
                ("FunctionDecl", _) if node.storage_class != "static" => api.add_function(node),
                _ => Ok(()),
            }
            .with_context(|| format!("cannot translate `{}`", node.name))?;
        }
        unit.macros.iter().for_each(|(name, body)| api.add_constant(name, body));
        Ok(api)
    }

    /// Names each enum and record after its first typedef, or else its tag. Returns the new names by node.
    fn name_definitions<'a>(&mut self, declarations: &[&'a Node]) -> HashMap<&'a str, String> {
        let mut definitions = HashMap::new();
        for node in declarations.iter().filter(|node| node.kind == "EnumDecl" || node.complete_definition) {
            let keyword = if node.kind == "EnumDecl" { "enum" } else { &node.tag_used };
            let tag = format!("{keyword} {}", node.name);
            if self.names.types.contains_key(&tag) {
                continue;
            }
            let typedef = declarations.iter().filter(|each| each.kind == "TypedefDecl").find(|each| {
                let target = each.inner.first().and_then(|ty| ty.decl.as_ref());
                each.ty.qual_type == tag || node.name.is_empty() && target.is_some_and(|target| target.id == node.id)
            });
            let name = typedef.map_or(&node.name, |typedef| &typedef.name);
            let known = self.names.types.get(name).cloned();
            if !node.name.is_empty() {
                self.names.types.insert(tag, known.clone().unwrap_or_else(|| name.clone()));
            }
            if known.is_none() {
                self.names.types.insert(name.clone(), name.clone());
                definitions.insert(node.id.as_str(), name.clone());
            }
        }
        definitions
    }

    fn add_typedef(&mut self, node: &Node) -> Result<()> {
        let (name, spelling) = (&node.name, &node.ty.qual_type);
        if self.names.types.contains_key(name) {
            return Ok(());
        }
        let pointee = spelling.strip_suffix(" *").filter(|pointee| pointee.starts_with("struct "));
        match (self.names.rust(spelling), pointee) {
            (Err(_), Some(incomplete)) => {
                self.names.handles.insert(incomplete.to_owned(), name.clone());
                self.handles.push(name.clone());
            }
            // An incomplete struct, to which functions take pointers.
            (Err(_), None) if spelling.starts_with("struct ") => {
                self.aliases.push(Variable { name: name.clone(), ty: "c_void".into() });
            }
            (ty, _) => self.aliases.push(Variable { name: name.clone(), ty: ty? }),
        }
        self.names.types.insert(name.clone(), name.clone());
        Ok(())
    }

    fn add_enum(&mut self, node: &Node, name: &str) -> Result<()> {
        ensure!(!name.is_empty(), "an enum has no name");
        let mut previous = -1;
        let values = node.children("EnumConstantDecl").map(|constant| {
            previous = constant.constant().unwrap_or(previous + 1);
            (constant.name.clone(), previous)
        });
        self.enums.push(Enum { name: name.to_owned(), values: values.collect() });
        Ok(())
    }

    fn add_record(&mut self, node: &Node, name: &str) -> Result<()> {
        let alignment = |node: &Node| node.children("AlignedAttr").find_map(Node::constant);
        let is_union = node.tag_used == "union";
        let mut record = Record { name: name.to_owned(), is_union, alignment: alignment(node), fields: Vec::new() };
        // A record defined in place comes just before the field that holds it.
        let mut nested = None;
        for member in &node.inner {
            match member.kind.as_str() {
                "RecordDecl" | "CXXRecordDecl" if member.complete_definition => nested = Some(member),
                "FieldDecl" => {
                    ensure!(!member.is_bitfield, "`{}` is a bit field", member.name);
                    ensure!(record.fields.is_empty() || alignment(member).is_none(), "`{}` is aligned", member.name);
                    record.alignment = record.alignment.or(alignment(member));
                    let field = if member.name.is_empty() { "anonymous" } else { &member.name };
                    let ty = match nested.take() {
                        Some(definition) => self.add_nested(definition, &format!("{name}_{field}"), member)?,
                        None => self.names.rust(&member.ty.qual_type)?,
                    };
                    record.fields.push(Variable { name: identifier(field), ty });
                }
                _ => {}
            }
        }
        self.records.push(record);
        Ok(())
    }

    fn add_nested(&mut self, definition: &Node, name: &str, field: &Node) -> Result<String> {
        self.add_record(definition, name)?;
        self.names.types.insert(name.to_owned(), name.to_owned());
        let spelling = &field.ty.qual_type;
        self.names.rust(&[name, spelling.find('[').map_or("", |start| &spelling[start..])].concat())
    }

    fn add_function(&mut self, node: &Node) -> Result<()> {
        // Only a complex number is spelled as an array here, since C passes none by value.
        let by_value = |ty: String| if ty.starts_with('[') { format!("ByValue<{ty}>") } else { ty };
        let parameter = |node: &Node| {
            Ok(Variable { name: identifier(&node.name), ty: by_value(self.names.rust(&node.ty.qual_type)?) })
        };
        let parameters = node.children("ParmVarDecl").map(parameter).collect::<Result<_>>()?;
        let result = match node.ty.qual_type.split('(').next().unwrap_or_default().trim() {
            "void" => "()".to_owned(),
            result => by_value(self.names.rust(result)?),
        };
        self.functions.entry(node.name.clone()).or_insert(Function { parameters, result });
        Ok(())
    }

    /// Takes the macros of CUDA's that stand for a number, a number cast to a type, or an enumerator.
    fn add_constant(&mut self, name: &str, body: &str) {
        let of_libraries = LIBRARIES.map(|library| library.prefix.to_uppercase() + "_");
        let mut prefixes =
            ["CU_", "CUDA_", "CUDART_", "cuda"].into_iter().chain(of_libraries.iter().map(String::as_str));
        let is_cudas = prefixes.any(|prefix| name.starts_with(prefix));
        if is_cudas && let Some((ty, value)) = self.constant(body) {
            self.constants.push((Variable { name: name.to_owned(), ty }, value));
        }
    }

    fn constant(&self, body: &str) -> Option<(String, String)> {
        if let Some(owner) = self.enums.iter().find(|each| each.values.iter().any(|(name, _)| name == body)) {
            return Some((owner.name.clone(), body.to_owned()));
        }
        if let Some((earlier, _)) = self.constants.iter().find(|(earlier, _)| earlier.name == body) {
            return Some((earlier.ty.clone(), body.to_owned()));
        }
        if let Some((cast, value)) = body.strip_prefix("((").and_then(|rest| rest.strip_suffix(')')?.split_once(')')) {
            let (ty, value) = (self.names.rust(cast).ok()?, self.constant(value)?.1);
            let target = self.aliases.iter().find(|alias| alias.name == ty).map_or(&ty, |alias| &alias.ty);
            return Some(match target {
                handle if self.names.handles.values().any(|each| each == handle) => {
                    (ty.clone(), format!("{handle}({value})"))
                }
                pointer if pointer.starts_with('*') => {
                    (ty, format!("std::ptr::without_provenance_mut({value} as usize)"))
                }
                _ => (ty, value),
            });
        }
        let number = body.trim_matches(['(', ')']).trim_end_matches(['u', 'U']).replace('~', "!");
        let digits = number.trim_start_matches(['-', '!']);
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?;
        Some((if number.starts_with('-') { "i32" } else { "u32" }.to_owned(), number))
    }
}
