//! Files and folders in object stores.
