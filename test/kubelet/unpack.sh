#!/bin/sh
# Unpacks Debian's packages into ./root and ./shell, and leaves a kernel, an initramfs and busybox in $1.
# No package's script runs, and nothing is mounted or installed on this machine.
set -eu
out=$1

# Against an empty status file, apt takes every dependency.
mkdir -p lists/partial archives/partial
: >status
apt="-q -o Dir::State::Lists=$PWD/lists -o Dir::State::status=$PWD/status -o Dir::Cache=$PWD -o Debug::NoLocking=1"
# shellcheck disable=SC2086 # $apt is a list of words.
{
  apt-get $apt update
  apt-get $apt install --yes --download-only --no-install-recommends \
    containerd runc containernetworking-plugins iptables busybox-static mount util-linux kmod dnsmasq-base \
    openssh-server
  kernel=$(apt-cache $apt depends linux-image-cloud-amd64 | sed -n 's/ *Depends: //p')
  (cd archives && apt-get $apt download "$kernel")
}

mkdir root
for dir in bin sbin lib lib64; do
  mkdir -p root/usr/$dir
  ln -s usr/$dir root/$dir
done
for package in archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink -C root
done
busybox=$PWD/root/bin/busybox
cp "$busybox" "$out/busybox"
mv root/boot/vmlinuz-* "$out/vmlinuz"
version=$(ls root/lib/modules)
"$busybox" depmod -b root "$version"

# What any system needs: a shell with its commands, accounts and mount points.
furnish() {
  mkdir -p "$1/bin" "$1/etc" "$1/dev" "$1/proc" "$1/sys" "$1/run/sshd" "$1/tmp" "$1/mnt" "$1/root"
  cp "$out/busybox" "$1/bin/busybox"
  for name in $("$busybox" --list); do
    [ -e "$1/bin/$name" ] || [ -e "$1/sbin/$name" ] || [ -L "$1/bin/$name" ] || ln -s busybox "$1/bin/$name"
  done
  printf 'root:x:0:0::/root:/bin/sh\nsshd:x:100:100::/run/sshd:/bin/false\n' >"$1/etc/passwd"
  printf 'root:x:0:\n' >"$1/etc/group"
}
for dir in root shell initrd; do furnish $dir; done
for name in iptables iptables-save iptables-restore; do ln -s xtables-legacy-multi root/sbin/$name; done
echo '127.0.0.1 localhost' >root/etc/hosts
echo 0123456789abcdef0123456789abcdef >root/etc/machine-id
: >root/etc/resolv.conf

# The first disk is the system. The second is made for each run, and holds init.sh.
(cd root && find "lib/modules/$version/" -name 'virtio*' -type f | tar --create --files-from=-) | tar --extract -C initrd
"$busybox" depmod -b initrd "$version"
cat >initrd/init <<'END'
#!/bin/sh
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_blk
mount -t ext4 /dev/vda /root
mount -t ext4 -o ro /dev/vdb /root/mnt
mount --move /dev /root/dev
exec switch_root /root /bin/sh /mnt/init.sh
END
chmod +x initrd/init
(cd initrd && find . | "$busybox" cpio -o -H newc) >"$out/initrd"
