from graphcert._engine.run_ledger import open_ledgers as open_ledgers
