//! Settings, the cache, records, other hosts and faults.
