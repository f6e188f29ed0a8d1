//! What a plugin offers the host.

use std::ffi::c_void;

use abi_stable::library::RootModule;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, declare_root_module_statics, package_version_strings};

use crate::{Handle, HostRef, RawStr, RawTime, RawValue, Reply, Status};

/// A plugin's own pointer to one running engine.
pub type Instance = *mut c_void;

/// The symbol under which a plugin exports abi_stable's header for its [`PluginTable`].
pub const PLUGIN_SYMBOL: &str = "consort_plugin";

/// The core table.
#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = PluginRef)), missing_field(option))]
pub struct PluginTable {
    /// Replies with the manifest.
    pub describe: unsafe extern "C" fn(reply: Reply) -> Status,
    /// Makes an instance of the named engine from checked parameters in the declared units.
    /// It does no heavy work. `host` and `context` stay valid until `destroy` returns.
    pub create: unsafe extern "C" fn(
        engine: RawStr,
        host: HostRef,
        context: *mut c_void,
        parameters: *const RawValue,
        instance: *mut Instance,
        reply: Reply,
    ) -> Status,
    /// Gives the whole set of parameters again, after a changeable one has changed.
    pub configure:
        unsafe extern "C" fn(instance: Instance, parameters: *const RawValue, reply: Reply) -> Status,
    /// Replies with the instance's supports, and the fields that it adds to the manifest's.
    pub contents: unsafe extern "C" fn(instance: Instance, reply: Reply) -> Status,
    /// Brings a field up to date and says where its values are. That holds through other calls of
    /// `field` and `contents`, and until any other call on the instance.
    pub field:
        unsafe extern "C" fn(instance: Instance, name: RawStr, view: *mut RawView, reply: Reply) -> Status,
    /// Says that the host has written through the view of an input field.
    pub absorb: unsafe extern "C" fn(instance: Instance, name: RawStr, reply: Reply) -> Status,
    /// Steps to `until`, or less far if the host asks it to yield, and stores the time reached.
    pub advance: unsafe extern "C" fn(
        instance: Instance,
        until: RawTime,
        reached: *mut RawTime,
        reply: Reply,
    ) -> Status,
    /// Runs a command on a map of checked arguments, and replies with its result.
    pub command: unsafe extern "C" fn(
        instance: Instance,
        name: RawStr,
        arguments: *const RawValue,
        reply: Reply,
    ) -> Status,
    /// Replies with the state as a versioned tree that does not depend on the device.
    pub save: unsafe extern "C" fn(instance: Instance, reply: Reply) -> Status,
    /// Takes a state that `save` gave.
    pub load: unsafe extern "C" fn(instance: Instance, state: *const RawValue, reply: Reply) -> Status,
    /// Frees the instance. The host then frees whatever handles it still held.
    pub destroy: unsafe extern "C" fn(instance: Instance),
    /// A static table of optional functions, or null.
    #[sabi(last_prefix_field)]
    pub extension: unsafe extern "C" fn(name: RawStr, revision: u32) -> *const c_void,
}

impl RootModule for PluginRef {
    declare_root_module_statics! {PluginRef}
    const BASE_NAME: &'static str = "consort_plugin";
    const NAME: &'static str = "consort_plugin";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}

/// The most axes that a field has, components included.
pub const MAX_RANK: usize = 6;

/// Where a field lies in a buffer. Offsets and strides count elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, StableAbi)]
pub struct RawView {
    pub buffer: Handle,
    pub element: u32,
    pub rank: u32,
    pub offset: u64,
    /// The support's axes, then the components if there are several.
    pub shape: [u64; MAX_RANK],
    pub strides: [u64; MAX_RANK],
}

/// The extension `consort.memory`, revision 1.
#[repr(C)]
pub struct MemoryExtension {
    /// Stores the bytes that the instance needs to give all its fields.
    pub estimate: unsafe extern "C" fn(instance: Instance, bytes: *mut u64, reply: Reply) -> Status,
}

impl MemoryExtension {
    pub const NAME: &str = "consort.memory";
    pub const REVISION: u32 = 1;
}
