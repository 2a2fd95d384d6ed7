# Two orders arrive. The first is paid, which stays an update. The second is
# cancelled, which takes it out of the filter, so that update becomes a delete.
source:
  - LocalFile: {path: orders.jsonl, primary_keys: [id]}
transform:
  - Wasm: {module: ../orders/orders.wasm}
  - Filter: {include_fields: [id, email, status, total_cents]}
sink:
  - LocalFile: {path: "-", file_format_type: table}
