# Two orders arrive. The first is paid, which stays an update. The second is
# cancelled, which takes it out of the filter, so that update becomes a delete.
source:
  - LocalFile: {path: orders.jsonl, primary_keys: [id]}
transform:
  - Sql:
      query: >
        SELECT id, LEFT(email, 1) || '***' || SUBSTRING(email, INSTR(email, '@')) AS email,
          status, qty * price_cents AS total_cents
        FROM orders WHERE status <> 'cancelled'
sink:
  - LocalFile: {path: "-", file_format_type: table}
