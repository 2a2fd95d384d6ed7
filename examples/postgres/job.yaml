env:
  job.name: mask-shop
source:
  - Postgres-CDC:
      url: ${SOURCE}
      table-names: [addresses, customers, order_lines, orders, products]
transform:
  - Wasm:
      module: mask.wasm
      options: {secret: "${MASK_SECRET}"}
sink:
  - Jdbc:
      url: ${TARGET}
