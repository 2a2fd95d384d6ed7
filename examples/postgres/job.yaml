env:
  job.name: mask-customers
source:
  - Postgres-CDC:
      url: ${SOURCE}
      table-names: [customers]
transform:
  - Wasm: {module: mask.wasm}
sink:
  - Jdbc:
      url: ${TARGET}
