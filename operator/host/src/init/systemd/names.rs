//! systemd's names on D-Bus.

/// systemd's name on the bus.
pub const SYSTEMD: &str = "org.freedesktop.systemd1";
/// systemd's manager object.
pub const MANAGER: BusObject =
    BusObject { path: "/org/freedesktop/systemd1", interface: "org.freedesktop.systemd1.Manager" };
/// The interface through which any object's properties are read.
pub(super) const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
/// The name and the interface of the bus itself.
pub(super) const BUS: &str = "org.freedesktop.DBus";
/// The error for a call that a policy forbids.
pub(super) const ACCESS_DENIED: &str = "org.freedesktop.DBus.Error.AccessDenied";
/// The relay's error for a host that lacks systemd's private socket.
pub(super) const NO_SERVER: &str = "org.freedesktop.DBus.Error.NoServer";

/// An object of systemd's on the bus, and the interface to call on it.
#[derive(Clone, Copy)]
pub struct BusObject<'a> {
    pub path: &'a str,
    pub interface: &'a str,
}
