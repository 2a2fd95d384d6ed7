use millrace::{Column, Kind, Opt, Result, Table, Transform, Value};

const READ: Opt<String> = Opt::string("read", "").required();
const TYPE: Opt<String> = Opt::string("type", "").required();

pub const CONVERT: Transform = Transform::new("convert", convert).options(&[&READ, &TYPE]);

fn convert(t: &mut Table) -> Result {
    macro_rules! pass {
        ($from:expr, $to:expr) => {{
            let (from, to) = ($from, $to);
            t.each_row(move |r| {
                r.set(to, r.get(from));
                Ok(())
            })
        }};
    }
    let name = TYPE.get(t);
    let to = t.parse_type(&name)?;
    let from = t.input().columns[t.input().find("v")?].ty.kind;
    match (READ.get(t).as_str(), to.kind, to.precision) {
        ("bool", ..) => pass!(t.bool("v")?, t.add_bool("out")?),
        ("int", Kind::BigInt, _) => pass!(t.int("v")?, t.add_int("out")?),
        ("int", ..) => pass!(t.int("v")?, t.add("out", &name)?),
        ("float", Kind::Double, _) => pass!(t.float("v")?, t.add_float("out")?),
        ("float", ..) => pass!(t.float("v")?, t.add("out", &name)?),
        ("decimal", _, Some(digits)) => pass!(t.decimal("v")?, t.add_decimal("out", digits, to.scale)?),
        ("string", ..) => pass!(t.string("v")?, t.add_string("out")?),
        ("bytes", ..) => pass!(t.bytes("v")?, t.add_bytes("out")?),
        ("time", Kind::Date, _) if from == Kind::Date => pass!(t.date("v")?, t.add_date("out")?),
        ("time", Kind::Time, None) if from == Kind::Time => pass!(t.time("v")?, t.add_time("out")?),
        ("time", Kind::Timestamp, None) => pass!(t.timestamp("v")?, t.add_timestamp("out")?),
        ("time", Kind::TimestampLtz, None) => pass!(t.timestamp("v")?, t.add_timestamp_ltz("out")?),
        ("time", ..) => pass!(t.timestamp("v")?, t.add("out", &name)?),
        (read, ..) => Err(format!("there is no accessor {read:?} for {to}").into()),
    }
}

pub fn echo(t: &mut Table) -> Result {
    let mut columns = Vec::new();
    for c in t.input().columns.clone() {
        columns.push((t.value(&c.name)?, t.add_column(Column::new(&c.name, c.ty))?));
    }
    t.each_row(move |r| {
        columns.iter().for_each(|&(from, to)| r.set(to, r.get(from)));
        Ok(())
    })
}

pub fn neighbours(t: &mut Table) -> Result {
    let home = t.value("home")?;
    let (next_door, by_street) = (t.add("next_door", "ARRAY<ADDRESS>")?, t.add("by_street", "MAP<STRING,INT>")?);
    t.each_row(move |r| {
        let Some(address) = r.get(home) else { return Ok(()) };
        let (number, street) = (address.get("number").as_int(), address.get("street"));
        let along = |step| Value::fields([("number", number.map(|n| n + step).into()), ("street", street.clone())]);
        r.set(next_door, Value::array([along(-2), along(2)]));
        r.set(by_street, Value::map([(street, number)]));
        Ok(())
    })
}
