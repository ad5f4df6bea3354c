//! Hash tables compile to far less code than B-trees, and a fixed hasher keeps reports repeatable.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, DefaultHasher};

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;
pub type Set<T> = HashSet<T, BuildHasherDefault<DefaultHasher>>;
