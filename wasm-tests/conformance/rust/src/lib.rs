//! The conformance guest, on the Rust SDK. `../README.md` says what each transform does.

#![forbid(unsafe_code)]

mod options;
mod values;

use millrace::{Capability, Mode, Opt, Result, RowKind, Table, Transform, log, row};

millrace::export!(
    Transform::new("double", double).options(&[&COLUMN]),
    options::OPTIONS,
    values::CONVERT,
    Transform::new("echo", values::echo),
    Transform::new("neighbours", values::neighbours).types(&["ADDRESS"]),
    options::RESHAPE,
    Transform::new("obey", obey),
    Transform::new("words", words),
    Transform::new("audit", audit),
    Transform::new("kinds", kinds),
    Transform::new("context", context).options(&[&CLOCK]).needs(&[Capability::Random]),
);

const COLUMN: Opt<String> = Opt::string("column", "").default("n");
const CLOCK: Opt<bool> = Opt::bool("clock", "");
const TOLD_TO_FAIL: &str = "told to fail";

fn double(t: &mut Table) -> Result {
    let (n, doubled) = (t.int(&COLUMN.get(t))?, t.add_int("doubled")?);
    t.drops_rows();
    t.each_row(move |r| {
        match r.get(n) {
            Some(..0) => return r.discard(),
            Some(n) => r.set(doubled, n.checked_mul(2).ok_or("too big to double")?),
            None => {}
        }
        Ok(())
    })
}

fn obey(t: &mut Table) -> Result {
    let (s, before, after) = (t.string("s")?, t.add_string("before")?, t.add_int("after")?);
    t.drops_rows();
    t.each_row(move |r| {
        let Some(order) = r.get(s) else { return Ok(()) };
        r.set(before, order);
        match order {
            "drop" => return r.discard(),
            "fail" => return Err(TOLD_TO_FAIL.into()),
            "trap" => panic!("told to trap"),
            "log" => log!("told to log"),
            "twice" => r.set(before, "second"),
            "unset" => r.set_null(before),
            _ => {}
        }
        r.set(after, order.len() as i64);
        Ok(())
    })
}

fn words(t: &mut Table) -> Result {
    let (s, word, place) = (t.string("s")?, t.add_string("word")?, t.add_int("place")?);
    t.multiplies_rows();
    t.each_row(move |r| {
        for (i, piece) in (0..).zip(r.get(s).unwrap_or_default().split(' ')) {
            match piece {
                "" => continue,
                "drop" => return r.discard(),
                "fail" => return Err(TOLD_TO_FAIL.into()),
                _ => r.set(word, piece),
            }
            if i % 2 == 0 {
                r.set(place, i);
            }
            r.emit();
        }
        Ok(())
    })
}

fn audit(t: &mut Table) -> Result {
    let (s, seen) = (t.string("s")?, t.side_table(t.parse_schema("seen", "s STRING, copy BIGINT")?)?);
    t.drops_rows();
    t.each_row(move |r| {
        r.emit_to(seen, row![r.get(s), 1])?;
        r.emit_to(seen, row![r.get(s), 2])?;
        match r.get(s) {
            Some("drop") => r.discard(),
            Some("fail") => Err(TOLD_TO_FAIL.into()),
            _ => Ok(()),
        }
    })
}

fn kinds(t: &mut Table) -> Result {
    let (time, was, at) = (t.event_time(), t.add_string("was")?, t.add_int("at")?);
    t.works_on_kinds(Mode::Raw);
    t.each_row(move |r| {
        r.set(was, ["+I", "-U", "+U", "-D"][r.kind() as usize]);
        r.set(at, r.get(time));
        match r.kind() {
            RowKind::Insert => r.set_kind(RowKind::Delete),
            RowKind::Delete => r.set_kind(RowKind::Insert),
            _ => {}
        }
        Ok(())
    })
}

fn context(t: &mut Table) -> Result {
    if CLOCK.get(t) {
        t.needs(Capability::Clock);
    }
    let (changelog, zone) = (t.add_string("changelog")?, t.add_string("zone")?);
    let (mode, time_zone) = (format!("{:?}", t.mode()).to_lowercase(), t.time_zone().to_owned());
    t.each_batch(move |b| {
        b.extend(changelog, std::iter::repeat_n(&mode, b.rows()));
        b.extend(zone, std::iter::repeat_n(&time_zone, b.rows()));
    })
}
