# Finishes the guest's installation, in a chroot. $1 is the security module. It leaves /kernel and /initrd for the lab.
export PATH=/usr/sbin:/usr/bin SYSTEMD_LOG_LEVEL=err

mkdir -p /etc/dropbear /etc/systemd/system-generators
dropbearkey -t ed25519 -f /etc/dropbear/dropbear_ed25519_host_key
systemctl enable systemd-networkd.service
systemctl add-wants multi-user.target kubelet.service
systemctl add-wants sockets.target login.socket
# Both buses are installed. dbus-daemon runs until a test enables the other.
systemctl disable dbus-broker.service

# Emulation is slow, so nothing runs at boot that need not. The dates of the .updated files say that no update is pending.
systemctl mask getty.target systemd-networkd-wait-online.service \
    apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer
ln -s /dev/null /etc/systemd/system-generators/systemd-ssh-generator
touch /etc/.updated /var/.updated

# The initrd only loads the drivers of the disk, and mounts it.
mv /boot/vmlinuz-* /kernel
mkdir -p /tmp/initrd/dev /tmp/initrd/disk
cd /tmp/initrd
cp /usr/bin/busybox .
echo '#!/busybox sh' > init
modprobe --set-version "$(ls /usr/lib/modules)" --show-depends --all virtio_pci virtio_blk ext4 | while read -r verb module _; do
    name=$(basename "$module" .xz)
    if [ "$verb" = insmod ] && [ ! -e "$name" ]; then
        busybox xzcat "$module" > "$name"
        echo "/busybox insmod /$name" >> init
    fi
done
cat >> init <<'END'
/busybox mount -t devtmpfs devtmpfs /dev
/busybox mount -t ext4 /dev/vda /disk
exec /busybox switch_root /disk /sbin/init
END
chmod +x init
find . | busybox cpio -o -H newc > /initrd
cd /
rm -r /tmp/initrd

if [ "$1" = selinux ]; then
    sed -i 's/^SELINUX=.*/SELINUX=enforcing/' /etc/selinux/config
    # Debian's policy does not let containerd use CNI plugins or host paths, and takes the kubelet and dropbear for init
    # scripts. Those two domains are not enforced. The pods, systemd and D-Bus are.
    echo '(typepermissive dockerd_t) (typepermissive initrc_t)' > /tmp/lab.cil
    semodule --noreload --store default --install /tmp/lab.cil
    # The labels go into the disk with the files, so the guest need not relabel itself and boot again.
    setfiles -m -F /etc/selinux/default/contexts/files/file_contexts /
fi
