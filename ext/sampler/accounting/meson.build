ext_sources += files(
  'batch.c',
  'chains.c',
  'gauges.c',
  'ledger.c',
  'own_cost.c',
)
