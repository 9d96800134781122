#!/bin/bash
# Becomes systemd, on a writable layer over ROOT. machine.py runs it in new namespaces.
# Usage: boot.sh ROOT SCRATCH
set -eu
root=$1 scratch=$2

mount -t tmpfs none "$scratch"
mkdir "$scratch"/{changes,work,merged}
mount -t overlay none -o "lowerdir=$root,upperdir=$scratch/changes,workdir=$scratch/work" "$scratch/merged"
cd "$scratch/merged"
echo "127.0.0.1 localhost" >etc/hosts

# The kernel is the host's: its settings stay read-only, and only harmless devices are there.
mount -t proc none proc
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro none sys
mount -t cgroup2 none sys/fs/cgroup
mount -t tmpfs -o mode=755 none dev
cp -a /dev/{null,zero,full,random,urandom,tty} dev
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 none dev/pts
ln -s pts/ptmx dev/ptmx

pivot_root . mnt
umount --lazy /mnt
exec env -i container=deglare-test /usr/bin/setpriv \
    --bounding-set=-sys_boot,-sys_module,-sys_rawio,-sys_time,-syslog,-audit_control,-audit_read \
    /lib/systemd/systemd --unit=basic.target
