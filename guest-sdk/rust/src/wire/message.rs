//! The control messages, as trees of values.

use crate::table::{Draft, Origin, Request, Source};
use crate::{
    Capability, Column, Constraint, Field, Key, Kind, Mode, Result, Schema, Table, TableId, Transform, Type, Value,
};

/// In the order of `Mode`.
const MODES: [(Mode, &str); 4] =
    [(Mode::Append, "append"), (Mode::Upsert, "upsert"), (Mode::Retract, "retract"), (Mode::Raw, "raw")];

/// Makes a map without the keys that are NULL.
macro_rules! tree {
    ($($key:ident: $value:expr),+ $(,)?) => { map(&mut [$((stringify!($key), Value::from($value))),+]) };
}

fn map(entries: &mut [(&str, Value)]) -> Value {
    Value::map(entries.iter_mut().filter(|entry| !entry.1.is_null()).map(|(key, value)| (*key, std::mem::take(value))))
}

fn names(names: &[impl AsRef<str>]) -> Value {
    Value::array(names.iter().map(AsRef::as_ref))
}

fn pairs(pairs: &[(String, String)]) -> Value {
    // Of several values for a key, the last counts.
    let last = pairs.iter().enumerate().filter(|(i, pair)| pairs[i + 1..].iter().all(|later| later.0 != pair.0));
    Value::map(last.map(|(_, (key, value))| (key, value)))
}

fn capabilities(list: &[Capability]) -> Value {
    Value::array(list.iter().map(|capability| match capability {
        Capability::Clock => "clock",
        Capability::Random => "random",
    }))
}

pub fn refusal(why: String) -> Value {
    tree! { error: if why.is_empty() { "the schema function failed".to_owned() } else { why } }
}

pub fn description(t: &Transform, all: &[Transform]) -> Value {
    let options = t.options.iter().map(|option| option.spec()).map(|o| {
        tree! {
            name: o.name,
            type: o.ty,
            help: o.help,
            default: o.default,
            required: o.required,
            secret: o.secret,
            choices: names(o.choices),
            aliases: names(o.aliases),
        }
    });
    tree! {
        name: t.name,
        version: t.version,
        help: t.help,
        options: Value::array(options),
        types: names(t.types),
        capabilities: capabilities(t.needs),
        transforms: (all.len() > 1).then(|| Value::array(all.iter().map(|t| t.name))),
    }
}

pub fn read_request(m: &Value) -> Result<Request> {
    let mode = MODES.iter().find(|mode| m.get("changelog").as_str() == Some(mode.1));
    Ok(Request {
        table: read_table(m.get("table"))?,
        options: m.get("options").clone(),
        types: m
            .get("types")
            .entries()
            .iter()
            .map(|(name, ty)| Ok((name.text(), read_type(ty)?)))
            .collect::<Result<_>>()?,
        mode: mode.map_or(Mode::Append, |mode| mode.0),
        time_zone: m.get("time_zone").text(),
        lenient: is_true(m.get("lenient")),
    })
}

fn is_true(value: &Value) -> bool {
    value.as_bool() == Some(true)
}

fn read_type(m: &Value) -> Result<Type> {
    let kind = m.get("kind").text();
    let field = |f: &Value| Ok(Field { name: f.get("name").text(), ty: read_type(f.get("type"))? });
    Ok(Type {
        kind: Kind::named(&kind).ok_or_else(|| format!("this SDK does not know the type {kind}"))?,
        precision: m.get("precision").as_int().map(|n| n as u32),
        scale: m.get("scale").as_int().unwrap_or(0) as u32,
        fields: m.get("fields").items().iter().map(field).collect::<Result<_>>()?,
        alias: m.get("alias").text(),
    })
}

fn read_column(m: &Value) -> Result<Column> {
    Ok(Column {
        name: m.get("name").text(),
        ty: read_type(m.get("type"))?,
        not_null: is_true(m.get("not_null")),
        length: m.get("length").as_int().unwrap_or(0),
        default: m.get("default").as_str().map(str::to_owned),
        comment: m.get("comment").text(),
        source_type: m.get("source_type").text(),
        options: m.get("options").text_pairs(),
    })
}

fn read_table(m: &Value) -> Result<Schema> {
    let (id, key) = (m.get("id"), m.get("primary_key"));
    let constraint = |c: &Value| Constraint {
        name: c.get("name").text(),
        kind: c.get("kind").text(),
        columns: c.get("columns").texts(),
        descending: c.get("descending").items().iter().map(is_true).collect(),
    };
    Ok(Schema {
        id: TableId {
            database: id.get("database").text(),
            schema: id.get("schema").text(),
            name: id.get("name").text(),
        },
        columns: m.get("columns").items().iter().map(read_column).collect::<Result<_>>()?,
        primary_key: Key { name: key.get("name").text(), columns: key.get("columns").texts() },
        constraints: m.get("constraints").items().iter().map(constraint).collect(),
        partition_keys: m.get("partition_keys").texts(),
        options: m.get("options").text_pairs(),
        comment: m.get("comment").text(),
    })
}

pub fn table_reply(t: &Table) -> Value {
    let behaviour = t.worker.behaviour;
    let reads = t.reads.iter().filter_map(|read| if let Source::Column(i) = *read { Some(i as i64) } else { None });
    tree! {
        table: draft_tree(&t.draft, &t.input().columns),
        reads: Value::array(reads),
        metadata: t.reads.contains(&Source::EventTime).then(|| names(&["event_time"])),
        drops: behaviour.drops,
        multiplies: behaviour.multiplies,
        kinds: behaviour.kinds.is_some(),
        changelog: behaviour.kinds.map(|mode| MODES[mode as usize].1),
        capabilities: capabilities(&t.capabilities),
        types: names(&t.used_types),
        side_tables: Value::array(t.side_tables.iter().cloned().map(side_tree)),
        warnings: names(&t.warnings),
        drop_table: t.dropped,
    }
}

fn type_tree(ty: &Type) -> Value {
    let field = |f: &Field| tree! { name: &f.name, type: type_tree(&f.ty) };
    tree! {
        kind: ty.kind.name(),
        precision: ty.precision,
        scale: (ty.scale > 0).then_some(ty.scale),
        fields: (!ty.fields.is_empty()).then(|| Value::array(ty.fields.iter().map(field))),
        alias: (!ty.alias.is_empty()).then_some(&ty.alias),
    }
}

fn column_tree(c: &Column, origin: Origin, input: &[Column]) -> Value {
    let from = if let Origin::Untouched(i) = origin { Some(i as u32) } else { None };
    if from.is_some_and(|i| *c == Column { name: c.name.clone(), ..input[i as usize].clone() }) {
        return tree! { name: &c.name, from: from };
    }
    tree! {
        name: &c.name,
        from: from,
        type: type_tree(&c.ty),
        not_null: c.not_null,
        length: c.length,
        default: c.default.as_ref(),
        comment: &c.comment,
        source_type: &c.source_type,
        options: (!c.options.is_empty()).then(|| pairs(&c.options)),
    }
}

fn draft_tree(d: &Draft, input: &[Column]) -> Value {
    let constraint = |c: &Constraint| {
        let descending = (!c.descending.is_empty()).then(|| Value::array(c.descending.iter().copied()));
        tree! { name: &c.name, kind: &c.kind, columns: names(&c.columns), descending: descending }
    };
    tree! {
        id: d.id.as_ref().map(|id| tree! { database: &id.database, schema: &id.schema, name: &id.name }),
        columns: Value::array(d.columns.iter().map(|(c, origin)| column_tree(c, *origin, input))),
        primary_key: d.primary_key.as_ref().map(|key| tree! { name: &key.name, columns: names(&key.columns) }),
        constraints: d.constraints.as_ref().map(|list| Value::array(list.iter().map(constraint))),
        partition_keys: d.partition_keys.as_deref().map(names),
        options: d.options.as_deref().map(pairs),
        comment: d.comment.as_ref(),
    }
}

/// On the wire a whole table is a draft with nothing left out.
fn side_tree(table: Schema) -> Value {
    let draft = Draft {
        columns: table.columns.into_iter().zip((0..).map(Origin::Computed)).collect(),
        id: Some(table.id),
        primary_key: Some(table.primary_key),
        constraints: Some(table.constraints),
        partition_keys: Some(table.partition_keys),
        options: Some(table.options),
        comment: Some(table.comment),
    };
    draft_tree(&draft, &[])
}
