- name: Find the commit to install
  ansible.builtin.command: { argv: [git, -C, "{{ checkout }}", rev-parse, --verify, "{{ revision }}^{commit}"] }
  delegate_to: localhost
  become: false
  register: commit
  changed_when: false

- name: Find the commit that is installed
  ansible.builtin.command: cat /opt/deglare/current/commit
  register: installed
  changed_when: false
  failed_when: false

- name: Install that commit
  when: installed.stdout != commit.stdout
  block:
    - name: Make a file for its archive
      ansible.builtin.tempfile: { suffix: .tar }
      delegate_to: localhost
      become: false
      register: archive

    - name: Pack the source
      ansible.builtin.command:
        argv: [git, -C, "{{ checkout }}", archive, --prefix=source/, -o, "{{ archive.path }}", "{{ commit.stdout }}"]
      delegate_to: localhost
      become: false

    - name: Unpack it on the kiosk
      ansible.builtin.unarchive: { src: "{{ archive.path }}", dest: "{{ work }}" }

    - name: Run install.sh, which puts the old release back unless the new one is healthy
      ansible.builtin.command:
        argv: "{{ [work ~ '/source/install.sh'] + deglare_install_options | default([]) + ['--verify', work ~ '/healthy'] }}"

    - name: Record the commit
      ansible.builtin.copy: { content: "{{ commit.stdout }}", dest: /opt/deglare/current/commit, mode: "644" }

  always:
    - name: Remove the source
      ansible.builtin.file: { path: "{{ work }}/source", state: absent }

    - name: Remove its archive
      ansible.builtin.file: { path: "{{ archive.path }}", state: absent }
      delegate_to: localhost
      become: false
      when: archive.path is defined
