#!/bin/sh
# The guest's first process. It starts containerd, then runs each line that the test sends to the second serial port.
export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mkdir -p /dev/pts /dev/shm /var/log
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run
ln -sfn /run /var/run
mount --make-rshared /
busybox modprobe -a virtio_net virtio-rng overlay bridge veth iptable_nat iptable_filter xt_nat xt_tcpudp xt_MASQUERADE

hostname guest
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo 1 >/proc/sys/net/ipv4/ip_forward
# In place of kube-proxy: the Service "kubernetes" leads to the address that QEMU forwards.
iptables -t nat -A PREROUTING -p tcp -d 10.96.0.1 --dport 443 -j DNAT --to 10.0.2.100:6443
iptables -t nat -A POSTROUTING -o eth0 -j MASQUERADE
# In place of CoreDNS: the test writes this file.
: >/run/hosts
dnsmasq --user=root --group=root --no-resolv --no-hosts --addn-hosts=/run/hosts --local=/#/

containerd --config /mnt/containerd.toml >>/var/log/containerd.log 2>&1 &

exec <>/dev/ttyS1 >&0 2>&0
stty raw -echo
echo 'exit status 0'
while read -r line; do
  sh -c "$line" </dev/null
  printf '\nexit status %s\n' $?
done
