use millrace::{Opt, Result, Table, Transform, Value};

const TEXT: Opt<String> = Opt::string("text", "Any text").required().aliases(&["label"]);
const COUNT: Opt<i64> = Opt::int("count", "").default(3);
const RATIO: Opt<f64> = Opt::float("ratio", "").default(0.5);
const FLAG: Opt<bool> = Opt::bool("flag", "").default(true);
const MODE: Opt<String> = Opt::string("mode", "").choices(&["fast", "Safe"]).default("fast");
const NAMES: Opt<Vec<String>> = Opt::list("names", "").default(&["a", "b"]);
const PAIRS: Opt<Vec<(String, String)>> = Opt::map("pairs", "");
const TREE: Opt<Value> = Opt::any("tree", "");
const TOKEN: Opt<String> = Opt::string("token", "").secret();

pub const OPTIONS: Transform = Transform::new("options", options)
    .version("1.2.3")
    .help("Shows its options.")
    .options(&[&TEXT, &COUNT, &RATIO, &FLAG, &MODE, &NAMES, &PAIRS, &TREE, &TOKEN]);

fn options(t: &mut Table) -> Result {
    if COUNT.get(t) < 0 {
        return Err(format!("count is negative; the token is {}", TOKEN.get(t)).into());
    }
    let pairs = PAIRS.get_if_set(t).map(|pairs| listed(pairs.iter().map(|(key, value)| format!("{key}={value}"))));
    let columns: [(_, Value); 9] = [
        (t.add("text", "STRING")?, TEXT.get(t).into()),
        (t.add("count", "BIGINT")?, COUNT.get(t).into()),
        (t.add("ratio", "DOUBLE")?, RATIO.get(t).into()),
        (t.add("flag", "BOOLEAN")?, FLAG.get(t).into()),
        (t.add("mode", "STRING")?, MODE.get(t).into()),
        (t.add("names", "STRING")?, listed(NAMES.get(t)).into()),
        (t.add("pairs", "STRING")?, pairs.into()),
        (t.add("tree", "STRING")?, TREE.get_if_set(t).as_ref().map(spell).into()),
        (t.add("token", "BIGINT")?, TOKEN.get_if_set(t).map(|token| token.len() as i64).into()),
    ];
    t.each_row(move |r| {
        columns.iter().for_each(|(column, value)| r.set(*column, value));
        Ok(())
    })
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| item + ";").collect()
}

fn spell(tree: &Value) -> String {
    match tree {
        Value::Bool(b) => b.to_string(),
        Value::Int(n) => n.to_string(),
        Value::Float(_) => "float".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", listed(items.iter().map(spell))),
        Value::Map(entries) => format!("{{{}}}", listed(entries.iter().map(|(k, v)| spell(k) + "=" + &spell(v)))),
        _ => "null".to_owned(),
    }
}

const COPY: Opt<Vec<(String, String)>> = Opt::map("copy", "");
const RENAME: Opt<Vec<(String, String)>> = Opt::map("rename", "");
const REMOVE: Opt<Vec<String>> = Opt::list("remove", "");
const SELECT: Opt<Vec<String>> = Opt::list("select", "");
const KEY: Opt<Vec<String>> = Opt::list("key", "");
const DROP_TABLE: Opt<bool> = Opt::bool("drop_table", "");

pub const RESHAPE: Transform =
    Transform::new("reshape", reshape).options(&[&COPY, &RENAME, &REMOVE, &SELECT, &KEY, &DROP_TABLE]);

fn reshape(t: &mut Table) -> Result {
    for (from, to) in COPY.get(t) {
        t.copy(&from, &to)?;
    }
    for (from, to) in RENAME.get(t) {
        t.rename(&from, &to)?;
    }
    t.remove(REMOVE.get(t))?;
    if let Some(names) = SELECT.get_if_set(t) {
        t.select(names)?;
    }
    if let Some(names) = KEY.get_if_set(t) {
        t.set_key(names);
    }
    if DROP_TABLE.get(t) {
        t.drop_table();
    }
    Ok(())
}
