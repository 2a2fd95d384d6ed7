//! What the conformance suite cannot reach: native runs, and the parts of the SDK that only Rust has.

use millrace_guest_sdk::RowKind::{Delete, Insert};
use millrace_guest_sdk::Value::Null;
use millrace_guest_sdk::{Mode, Opt, Result, Table, Transform, Value, row};

fn transform(schema: fn(&mut Table) -> Result) -> Transform {
    Transform::new("test", schema)
}

fn refusal(schema: fn(&mut Table) -> Result) -> String {
    transform(schema).trial("id INT, name STRING").run().unwrap_err().to_string()
}

#[test]
fn mistakes_in_the_schema_function_are_explained() {
    assert_eq!(refusal(|t| t.string("nmae").map(drop)), r#"unknown column "nmae"; did you mean "name"?"#);
    assert!(refusal(|t| t.string("id").map(drop)).starts_with(r#"column "id" is INT, but the transform needs STRING"#));
    assert!(refusal(|t| t.add_int("n").map(drop)).contains("did not call each_row"));
    assert!(refusal(|t| t.add_int("n").and(t.add_int("n")).map(drop)).contains("duplicate"));
    assert!(refusal(|t| t.rename("id", "name")).contains("duplicate"));
    assert!(refusal(|t| t.add_decimal("n", 39, 0).map(drop)).contains("1 to 38"));
    assert!(refusal(|t| t.add("n", "ARRAY<INT").map(drop)).contains("expected >"));
    assert!(refusal(|t| t.add("n", "MAP<INT>").map(drop)).contains("number of fields"));
    assert!(refusal(|t| t.remove(["id"]).and(t.select(["id"]))).contains("no longer"));
}

#[test]
fn types_have_all_their_spellings() -> Result {
    for (text, want) in [
        ("double precision", "DOUBLE"),
        ("character varying(20)[]", "ARRAY<STRING>"),
        ("numeric(5) array", "ARRAY<DECIMAL(5,0)>"),
        ("timestamp(9) with local time zone", "TIMESTAMP_LTZ(9)"),
        ("row(`a b` long, c: map<text, point>)", "STRUCT<`a b` BIGINT, c MAP<STRING,STRUCT<x FLOAT>>>"),
    ] {
        let got = transform(|_| Ok(())).trial(&format!("v {text}")).alias("Point", "{x = real}").run()?;
        assert_eq!(got.table.unwrap().columns[0].ty.to_string(), want);
    }
    Ok(())
}

#[test]
fn a_key_follows_its_column() -> Result {
    let got =
        transform(|t| t.rename("id", "key")).trial("id INT, s STRING, PRIMARY KEY (id)").row(row![1, Null]).run()?;
    assert_eq!(got.table.unwrap().primary_key.columns, ["key"]);
    assert_eq!(got.rows, [row![1, Null]]);
    Ok(())
}

#[test]
fn a_failed_row_leaves_nothing_behind() -> Result {
    let nest = transform(|t| {
        let (n, text, list) = (t.int("n")?, t.add_string("text")?, t.add("list", "ARRAY<TINYINT>")?);
        let side = t.side_table(t.parse_schema("side", "n BIGINT")?)?;
        t.column_mut("text")?.not_null = true;
        t.each_row(move |r| {
            r.emit_to(side, row![r.get(n)])?;
            r.set(list, Value::array([Some(1), None, r.get(n)]));
            match r.get(n) {
                Some(0) => return r.discard(),
                Some(n) => r.set(text, format_args!("#{n}")),
                None => {}
            }
            Ok(())
        })
    });
    let got = nest.trial("n INT").row([300]).row([Null]).row([0]).row([2]).run()?;
    assert_eq!(got.rows, [row![2, "#2", row![1, Null, 2]]]);
    assert_eq!(got.side, [[row![2]]]);
    assert_eq!(got.errors[&0], r#"column "list": 300 is out of range for TINYINT"#);
    assert!(got.errors[&1].contains("NOT NULL") && got.errors[&2].contains("drops_rows"));
    Ok(())
}

#[test]
fn a_batch_function_picks_and_fails_rows() -> Result {
    let tail = transform(|t| {
        let (price, rounded) = (t.decimal("price")?, t.add_decimal("price", 2, 1)?);
        t.drops_rows();
        t.each_batch(move |b| {
            b.extend(rounded, b.values(price).skip(1));
            b.set_sources(1..b.rows());
            b.fail(3, "the last");
        })
    });
    let got = tail.trial("price DECIMAL(5,2)").row(["1"]).row(["10"]).row(["1.25"]).row(["3"]).run()?;
    assert_eq!(got.rows, [[Value::Decimal("1.3".parse()?)]]);
    assert_eq!(Vec::from_iter(got.errors.keys()), [&1, &3]);
    Ok(())
}

#[test]
fn an_append_output_has_only_inserts() -> Result {
    let flatten = transform(|t| {
        t.works_on_kinds(Mode::Append);
        Ok(())
    });
    let got = flatten.trial("id INT PRIMARY KEY").change(Delete, [1]).run()?;
    assert_eq!((got.mode, got.kinds), (Mode::Append, vec![Insert]));
    assert!(got.table.unwrap().primary_key.columns.is_empty());

    let in_batches = transform(|t| {
        t.works_on_kinds(Mode::Append);
        t.each_batch(|_| {})
    });
    assert_eq!(in_batches.trial("id INT").change(Delete, [1]).run()?.kinds, [Insert]);
    Ok(())
}

#[test]
fn options_are_checked_as_the_host_does() -> Result {
    const SIDES: Opt<Vec<String>> = Opt::list("sides", "Which").choices(&["Left", "Right"]).required();
    const PIN: Opt<i64> = Opt::int("pin", "").secret().aliases(&["code"]).default(7);
    const SHOW: Transform = Transform::new("show", |t| {
        t.warn(format!("{:?} {}", SIDES.get(t), PIN.get(t)));
        Ok(())
    })
    .options(&[&SIDES, &PIN]);

    let with = |name, value| SHOW.trial("id INT").option("sides", "left, RIGHT").option(name, value).run();
    assert_eq!(with("code", "12")?.warnings, [r#"["Left", "Right"] 12"#]);
    assert_eq!(with("pin", "hunter").unwrap_err().to_string(), r#"option "pin" must be an integer"#);
    assert!(with("pins", "1").unwrap_err().to_string().contains("did you mean"));
    assert!(SHOW.trial("id INT").run().unwrap_err().to_string().contains("required"));
    Ok(())
}
