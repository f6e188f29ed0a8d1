//! A plugin's table of functions, read as far as the plugin knew it.

use consort_abi::{PluginTable, VERSION};
use consort_sdk::{Error, Result};

/// # Safety
/// `exported` starts with a version and, if that is ours, has as many bytes as its `size` says.
pub unsafe fn read(exported: *const PluginTable) -> Result<PluginTable> {
    // SAFETY: the caller's promise.
    let version @ [major, minor] = unsafe { exported.cast::<[u32; 2]>().read_unaligned() };
    if major != VERSION[0] || minor > VERSION[1] {
        let message = format!(
            "it is built for ABI {major}.{minor}, and this Consort has {}.{}",
            VERSION[0], VERSION[1]
        );
        let rebuild = "build the plugin against this version's SDK or header";
        return Err(Error::input(message).help(if version > VERSION {
            format!("update Consort, or {rebuild}")
        } else {
            rebuild.into()
        }));
    }
    let mut table = PluginTable::default();
    // SAFETY: the caller's promise. Only whole members are copied, for which any bits are valid.
    unsafe {
        let size = (&raw const (*exported).size).read_unaligned().min(size_of::<PluginTable>());
        let whole = size - size % size_of::<usize>();
        std::ptr::copy_nonoverlapping(exported.cast::<u8>(), (&raw mut table).cast(), whole);
    }
    needed(table.describe, "describe")?;
    needed(table.create, "create")?;
    needed(table.contents, "contents")?;
    needed(table.field, "field")?;
    needed(table.destroy, "destroy").map(|_| table)
}

/// One of a table's functions, which is about to be called.
#[inline]
pub fn needed<F>(function: Option<F>, name: &str) -> Result<F> {
    function.ok_or_else(|| {
        Error::input(format!("its table has no function `{name}`"))
            .help("the plugin must set that, and `size`, in `consort_plugin`")
    })
}
