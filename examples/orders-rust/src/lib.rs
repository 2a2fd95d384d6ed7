//! Drops cancelled orders, masks the email, splits the name and adds the total.

#![forbid(unsafe_code)]

use millrace::{Result, Table, Transform};

const ORDERS: Transform = Transform::new("orders", schema)
    .version("1.0.0")
    .help("Drops cancelled orders, masks the email, splits the name and adds the total.");

millrace::export!(ORDERS);

fn schema(t: &mut Table) -> Result {
    let (status, email, name) = (t.string("status")?, t.string("email")?, t.string("name")?);
    let (qty, price) = (t.int("qty")?, t.int("price_cents")?);
    let masked = t.add_string("email")?;
    let (first, last) = (t.add_string("first")?, t.add_string("last")?);
    let total = t.add_int("total_cents")?;
    t.drops_rows();

    t.each_row(move |r| {
        if r.get(status) == Some("cancelled") {
            return r.discard();
        }
        if let Some(address) = r.get(email) {
            let initial = address.chars().next().map_or(0, char::len_utf8);
            let domain = r.find(address, '@').map_or("", |at| &address[at..]);
            r.concat(masked, [&address[..initial], "***", domain]);
        }
        if let Some(name) = r.get(name) {
            let (given, family) = r.split_once(name, ' ').unwrap_or((name, ""));
            r.set(first, given);
            r.set(last, family);
        }
        if let (Some(qty), Some(price)) = (r.get(qty), r.get(price)) {
            let cents = qty.checked_mul(price);
            r.set(total, cents.ok_or("qty * price_cents overflows BIGINT")?);
        }
        Ok(())
    })
}
