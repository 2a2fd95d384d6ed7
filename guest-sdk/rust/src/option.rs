//! Options, and their checking.

use crate::{Result, Table, Value, suggest};

/// The declaration of an option.
#[derive(Clone, Copy)]
pub struct Spec {
    pub(crate) name: &'static str,
    /// The type's name in the ABI.
    pub(crate) ty: &'static str,
    pub(crate) help: &'static str,
    pub(crate) default: Literal,
    pub(crate) required: bool,
    pub(crate) secret: bool,
    pub(crate) choices: &'static [&'static str],
    pub(crate) aliases: &'static [&'static str],
}

/// A value that a constant can hold.
#[derive(Clone, Copy)]
pub(crate) enum Literal {
    None,
    String(&'static str),
    Int(i64),
    Float(f64),
    Bool(bool),
    List(&'static [&'static str]),
    Map(&'static [(&'static str, &'static str)]),
}

impl From<Literal> for Value {
    fn from(literal: Literal) -> Value {
        match literal {
            Literal::None => Value::Null,
            Literal::String(text) => text.into(),
            Literal::Int(n) => n.into(),
            Literal::Float(f) => f.into(),
            Literal::Bool(b) => b.into(),
            Literal::List(items) => Value::array(items.iter().copied()),
            Literal::Map(entries) => Value::map(entries.iter().copied()),
        }
    }
}

/// An [`Opt`] of any type. Only the SDK implements it.
pub trait Declared {
    #[doc(hidden)]
    fn spec(&self) -> &Spec;
}

/// One option of a transform. Make it a constant, and list it in [`Transform::options`](crate::Transform::options).
pub struct Opt<T> {
    spec: Spec,
    read: fn(&Value) -> T,
}

impl<T> Declared for Opt<T> {
    fn spec(&self) -> &Spec {
        &self.spec
    }
}

macro_rules! option_types {
    ($($(#[$doc:meta])* $name:ident: $type:ty, $read:expr $(, $literal:ident($default:ty))?;)+) => {$(
        impl Opt<$type> {
            $(#[$doc])*
            pub const fn $name(name: &'static str, help: &'static str) -> Self {
                let (ty, default) = (stringify!($name), Literal::None);
                let spec = Spec { name, ty, help, default, required: false, secret: false, choices: &[], aliases: &[] };
                Opt { spec, read: $read }
            }

            $(
                /// Sets the value for a job that gives none.
                pub const fn default(mut self, value: $default) -> Self {
                    self.spec.default = Literal::$literal(value);
                    self
                }
            )?
        }
    )+};
}

option_types! {
    /// Declares an option that is text.
    string: String, Value::text, String(&'static str);
    /// Declares an option that is an integer.
    int: i64, |value| value.as_int().unwrap_or_default(), Int(i64);
    /// Declares an option that is a number.
    float: f64, |value| value.as_float().unwrap_or_default(), Float(f64);
    /// Declares an option that is true or false.
    bool: bool, |value| value.as_bool().unwrap_or_default(), Bool(bool);
    /// Declares an option that is a list of strings.
    list: Vec<String>, Value::texts, List(&'static [&'static str]);
    /// Declares an option that maps strings to strings, in the order written.
    map: Vec<(String, String)>, Value::text_pairs, Map(&'static [(&'static str, &'static str)]);
    /// Declares an option of any shape: a scalar, an array, or a map with string keys.
    any: Value, Value::clone;
}

impl<T> Opt<T> {
    /// Refuses a job that gives no value.
    pub const fn required(mut self) -> Self {
        self.spec.required = true;
        self
    }

    /// Keeps the value out of plans, errors and logs.
    pub const fn secret(mut self) -> Self {
        self.spec.secret = true;
        self
    }

    /// Allows only these strings. A job may use any letter case; `get` returns them as spelled here.
    pub const fn choices(mut self, choices: &'static [&'static str]) -> Self {
        self.spec.choices = choices;
        self
    }

    /// Accepts the option under other names too.
    pub const fn aliases(mut self, names: &'static [&'static str]) -> Self {
        self.spec.aliases = names;
        self
    }

    /// Returns the job's value, or else the default, or else an empty or zero value.
    #[track_caller]
    pub fn get(&self, table: &Table) -> T {
        self.get_if_set(table).unwrap_or_else(|| (self.read)(&Value::Null))
    }

    /// Returns the job's value, or else the default, if there is either.
    ///
    /// # Panics
    /// If the transform does not list the option, since no job could set it.
    #[track_caller]
    pub fn get_if_set(&self, table: &Table) -> Option<T> {
        let name = self.spec.name;
        assert!(table.declared.contains(&name), "option {name:?} is not listed in Transform::options");
        Some(table.request.options.get(name)).filter(|value| !value.is_null()).map(self.read)
    }
}

impl Table {
    /// Checks a map inside an [`Opt::any`] as the host checks options, and returns it converted, with
    /// defaults filled in. In a `.conf` job an unknown key is only a warning.
    pub fn check(&mut self, declared: &[&dyn Declared], given: &Value) -> Result<Value> {
        check(declared, given, self.request.lenient.then_some(&mut self.warnings))
    }
}

pub(crate) fn check(
    declared: &[&dyn Declared],
    given: &Value,
    mut warnings: Option<&mut Vec<String>>,
) -> Result<Value> {
    if !matches!(given, Value::Map(_) | Value::Null) {
        return Err(format!("expected a map, such as {{a: b}}, not {}", given.sort()).into());
    }
    let specs = Vec::from_iter(declared.iter().map(|option| option.spec()));
    let mut values = vec![&Value::Null; specs.len()];
    for (key, value) in given.entries() {
        let key = key.as_str().unwrap_or_default();
        let Some(i) = specs.iter().position(|spec| spec.name == key || spec.aliases.contains(&key)) else {
            let unknown = suggest::unknown("option", key, &Vec::from_iter(specs.iter().map(|spec| spec.name)));
            let Some(warnings) = &mut warnings else { return Err(unknown) };
            warnings.push(unknown.to_string());
            continue;
        };
        if !std::mem::replace(&mut values[i], value).is_null() {
            return Err(format!("option {:?} is given twice, the second time as {key:?}", specs[i].name).into());
        }
    }
    let mut checked = Vec::new();
    for (spec, value) in specs.iter().zip(values) {
        let value = match value {
            Value::Null if spec.required => {
                return Err(format!("option {:?} is required: {}", spec.name, spec.help).into());
            }
            Value::Null => &spec.default.into(),
            given => given,
        };
        if !value.is_null() {
            checked.push((spec.name, spec.convert(value).map_err(|e| format!("option {:?} {e}", spec.name))?));
        }
    }
    Ok(Value::map(checked))
}

/// Returns a scalar as it was written.
fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(b) => Some(b.to_string()),
        Value::Int(n) => Some(n.to_string()),
        Value::Float(f) => Some(f.to_string()),
        _ => None,
    }
}

impl Spec {
    fn convert(&self, value: &Value) -> Result<Value> {
        let scalar = scalar_text(value);
        let text = scalar.as_deref().unwrap_or_default().trim();
        let wrong = |want| self.mismatch(want, value);
        Ok(match (self.ty, value) {
            ("string", _) => self.choose(value)?,
            ("int", _) => Value::Int(text.parse().map_err(|_| wrong("an integer"))?),
            ("float", _) => Value::Float(text.parse().map_err(|_| wrong("a number"))?),
            ("bool", _) => {
                let word =
                    ["true", "yes", "on", "false", "no", "off"].iter().position(|w| w.eq_ignore_ascii_case(text));
                Value::Bool(word.ok_or_else(|| wrong("true or false"))? < 3)
            }
            ("list", Value::Array(items)) => {
                Value::Array(items.iter().map(|item| self.choose(item)).collect::<Result<_>>()?)
            }
            ("list", _) if scalar.is_some() => {
                self.convert(&Value::array(text.split(',').map(str::trim).filter(|item| !item.is_empty())))?
            }
            ("list", _) => return Err(wrong("a list")),
            ("map", Value::Map(entries)) => Value::Map(
                entries.iter().map(|(key, item)| Ok((key.clone(), self.choose(item)?))).collect::<Result<_>>()?,
            ),
            ("map", _) => return Err(wrong("a map, such as {a: b}")),
            _ => value.clone(),
        })
    }

    /// Returns a scalar as text, spelled as its choice is.
    fn choose(&self, value: &Value) -> Result<Value> {
        let text = scalar_text(value).ok_or_else(|| self.mismatch("text", value))?;
        match self.choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text)) {
            Some(&choice) => Ok(choice.into()),
            None if self.choices.is_empty() => Ok(text.into()),
            None => Err(self.mismatch(&format!("one of {}", self.choices.join(", ")), value)),
        }
    }

    fn mismatch(&self, want: &str, got: &Value) -> crate::Error {
        match scalar_text(got) {
            _ if self.secret => format!("must be {want}").into(),
            Some(text) => format!("must be {want}, not {text:?}").into(),
            None => format!("must be {want}, not {}", got.sort()).into(),
        }
    }
}
