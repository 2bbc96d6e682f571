//! A converter's output on its way to the host, as MessagePack.

use serde::Serialize;

use crate::Result;

/// What a converter can return: anything that is [`Serialize`], or a [`ListWriter`].
pub trait IntoData {
    /// The value as MessagePack, with structs as maps.
    ///
    /// # Errors
    /// If it does not serialize.
    fn into_data(self) -> Result<Vec<u8>>;
}

impl<T: Serialize> IntoData for T {
    fn into_data(self) -> Result<Vec<u8>> {
        Ok(rmp_serde::to_vec_named(&self)?)
    }
}

/// A list that encodes each item as it is added, for lists too long to hold as a `Vec` of items.
#[derive(Clone, Debug)]
pub struct ListWriter {
    data: Vec<u8>,
    length: u32,
}

/// MessagePack's widest list header, whose last four bytes are the length.
const LIST_HEADER: [u8; 5] = [0xdd, 0, 0, 0, 0];

impl Default for ListWriter {
    fn default() -> Self {
        Self { data: LIST_HEADER.into(), length: 0 }
    }
}

impl ListWriter {
    /// Adds an item.
    ///
    /// # Errors
    /// If it does not serialize. The list is then as it was.
    pub fn push(&mut self, item: &impl Serialize) -> Result<()> {
        let start = self.data.len();
        rmp_serde::encode::write_named(&mut self.data, item).inspect_err(|_| self.data.truncate(start))?;
        self.length += 1;
        Ok(())
    }
}

impl IntoData for ListWriter {
    fn into_data(mut self) -> Result<Vec<u8>> {
        self.data[1..LIST_HEADER.len()].copy_from_slice(&self.length.to_be_bytes());
        Ok(self.data)
    }
}
