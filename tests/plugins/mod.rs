//! Writing, finding and confining plugins.
