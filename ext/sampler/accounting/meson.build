ext_sources += files(
  'batch.c',
  'gauges.c',
  'ledger.c',
  'own_cost.c',
)
