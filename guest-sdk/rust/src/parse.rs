//! Reads types and lists of columns from text.

use crate::decimal::MAX_DIGITS;
use crate::schema::{KINDS, in_word};
use crate::{Column, Error, Field, Kind, Result, Schema, Type, suggest};

const MAX_DEPTH: usize = 64;

/// Type aliases, by their names in upper case.
pub(crate) type Aliases = Vec<(String, Type)>;

/// Reads a type, as the column of that name.
pub(crate) fn column(name: &str, text: &str, aliases: &Aliases) -> Result<Column> {
    let mut p = Parser { rest: text, aliases, length: 0 };
    let column = p.column(name)?;
    p.end().map(|()| column)
}

/// Reads columns, each with NOT NULL or PRIMARY KEY if need be, and a `PRIMARY KEY (...)`.
pub(crate) fn schema(text: &str, aliases: &Aliases) -> Result<Schema> {
    let mut p = Parser { rest: text, aliases, length: 0 };
    let (mut schema, mut key) = (Schema::default(), Vec::new());
    p.list(|p| {
        if p.words("PRIMARY KEY") {
            p.expect('(')?;
            p.list(|p| p.name().map(|name| key.push(name)))?;
            return p.expect(')');
        }
        let name = p.name()?;
        let mut column = p.column(&name)?;
        column.not_null = p.words("NOT NULL");
        if p.words("PRIMARY KEY") {
            key.push(name);
        }
        column.not_null |= p.words("NOT NULL");
        schema.columns.push(column);
        Ok(())
    })?;
    for name in &key {
        let i = schema.find(name)?;
        schema.columns[i].not_null = true;
    }
    schema.primary_key.columns = key;
    p.end().map(|()| schema)
}

/// Refuses a type that no column can be built for. The host checks the rest.
pub(crate) fn check(ty: &Type) -> Result {
    match (ty.kind, ty.precision, ty.fields.len()) {
        (Kind::Decimal, Some(digits @ 1..=MAX_DIGITS), _) if ty.scale <= digits => Ok(()),
        (Kind::Decimal, ..) => {
            Err("DECIMAL needs a precision of 1 to 38 and a scale within it, such as DECIMAL(12,2)".into())
        }
        (Kind::Array, _, 1) | (Kind::Map, _, 2) | (Kind::Struct, ..) => ty.fields.iter().try_for_each(|f| check(&f.ty)),
        (Kind::Array | Kind::Map, ..) | (_, _, 1..) => {
            Err(format!("{} has the wrong number of fields", ty.kind.name()).into())
        }
        _ => Ok(()),
    }
}

struct Parser<'a> {
    rest: &'a str,
    aliases: &'a Aliases,
    /// The length of the last string type.
    length: i64,
}

fn field(name: &str, ty: Type) -> Field {
    Field { name: name.to_owned(), ty }
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        match self.rest.trim() {
            "" => format!("expected {what}, but the text ends").into(),
            rest => format!("expected {what} at {rest:?}").into(),
        }
    }

    fn end(&self) -> Result {
        if self.rest.trim().is_empty() { Ok(()) } else { Err(self.expected("the end")) }
    }

    fn accept(&mut self, c: char) -> bool {
        self.rest.trim_start().strip_prefix(c).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, c: char) -> Result {
        if self.accept(c) { Ok(()) } else { Err(self.expected(&c.to_string())) }
    }

    fn word(&mut self) -> &'a str {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !in_word(c)).unwrap_or(text.len()));
        self.rest = rest;
        word
    }

    /// Reads all these words, or none.
    fn words(&mut self, words: &str) -> bool {
        let start = self.rest;
        let found = words.split(' ').all(|want| self.word().eq_ignore_ascii_case(want));
        if !found {
            self.rest = start;
        }
        found
    }

    fn name(&mut self) -> Result<String> {
        let Some(quote) = ['`', '"'].into_iter().find(|&c| self.accept(c)) else {
            return Some(self.word().to_owned()).filter(|w| !w.is_empty()).ok_or_else(|| self.expected("a name"));
        };
        let mut name = String::new();
        loop {
            let (part, rest) = self.rest.split_once(quote).ok_or_else(|| self.expected("a closing quote"))?;
            name += part;
            self.rest = rest.strip_prefix(quote).unwrap_or(rest);
            if !rest.starts_with(quote) {
                return Ok(name);
            }
            name.push(quote);
        }
    }

    fn number(&mut self) -> Result<u32> {
        let expected = self.expected("a number");
        self.word().parse().map_err(|_| expected)
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result) -> Result {
        item(self)?;
        while self.accept(',') {
            item(self)?;
        }
        Ok(())
    }

    fn column(&mut self, name: &str) -> Result<Column> {
        self.length = 0;
        let ty = self.any_type(0)?;
        check(&ty)?;
        Ok(Column { length: if ty.fields.is_empty() { self.length } else { 0 }, ..Column::new(name, ty) })
    }

    fn any_type(&mut self, depth: usize) -> Result<Type> {
        if depth > MAX_DEPTH {
            return Err(format!("types nest at most {MAX_DEPTH} deep").into());
        }
        let mut ty = self.plain_type(depth)?;
        loop {
            if self.accept('[') {
                self.expect(']')?;
            } else if !self.words("ARRAY") {
                return Ok(ty);
            }
            ty = Type { fields: vec![field("element", ty)], ..Kind::Array.into() };
        }
    }

    fn plain_type(&mut self, depth: usize) -> Result<Type> {
        if self.accept('{') {
            return self.nested(Kind::Struct, '}', depth);
        }
        let name = self.name().map_err(|_| self.expected("a type"))?.to_ascii_uppercase();
        let Some(kind) = Kind::named(&name) else { return self.alias(name) };
        if matches!(kind, Kind::Array | Kind::Map | Kind::Struct) {
            let end = if self.accept('(') { ')' } else { self.expect('<').map(|()| '>')? };
            return self.nested(kind, end, depth);
        }
        let mut ty = Type::from(kind);
        let (sized, timed) = (matches!(kind, Kind::String | Kind::Bytes), kind.is_temporal() && kind != Kind::Date);
        let _ = kind == Kind::Double && self.words("PRECISION") || sized && self.words("VARYING");
        if (sized || timed || kind == Kind::Decimal) && self.accept('(') {
            if !sized {
                ty.precision = Some(self.number()?);
            } else if !self.words("MAX") {
                self.length = self.number()?.into();
            }
            if kind == Kind::Decimal && self.accept(',') {
                ty.scale = self.number()?;
            }
            self.expect(')')?;
        }
        let plain = !timed || self.words("WITHOUT TIME ZONE") || kind != Kind::Timestamp;
        if !plain && (self.words("WITH TIME ZONE") || self.words("WITH LOCAL TIME ZONE")) {
            ty.kind = Kind::TimestampLtz;
        }
        Ok(ty)
    }

    fn nested(&mut self, kind: Kind, end: char, depth: usize) -> Result<Type> {
        let mut ty = Type::from(kind);
        if self.accept(end) {
            return Ok(ty);
        }
        self.list(|p| {
            let name = match (kind, ty.fields.len()) {
                (Kind::Array, _) => "element".to_owned(),
                (Kind::Map, 0) => "key".to_owned(),
                (Kind::Map, _) => "value".to_owned(),
                _ => p.name().inspect(|_| _ = p.accept(':') || p.accept('='))?,
            };
            p.any_type(depth + 1).map(|part| ty.fields.push(field(&name, part)))
        })?;
        self.expect(end).map(|()| ty)
    }

    fn alias(&self, name: String) -> Result<Type> {
        if let Some((_, ty)) = self.aliases.iter().find(|alias| alias.0 == name) {
            return Ok(Type { alias: name, ..ty.clone() });
        }
        let known = KINDS.iter().map(|(kind, _)| kind.name()).chain(self.aliases.iter().map(|alias| &*alias.0));
        Err(suggest::unknown("type", &name, &Vec::from_iter(known)))
    }
}
