# Installs or upgrades Deglare, and sets its configuration and its model. docs/rollout.md has the variables.
# Usage: ansible-playbook -i inventory.yml firmware_config/ansible/rollout.yml
- name: Roll Deglare out, to one kiosk first
  hosts: kiosks
  become: true
  gather_facts: false
  serial: [1, "{{ deglare_batch | default('25%') }}"]
  any_errors_fatal: true
  vars:
    work: /var/lib/deglare-rollout
    python: /opt/deglare/current/bin/python
    config: /etc/deglare/deglare.toml
    models: /var/lib/deglare/models
    checkout: "{{ playbook_dir }}/../.."
    revision: "{{ deglare_revision | default('HEAD') }}"

  tasks:
    - name: Make the rollout's folder
      ansible.builtin.file: { path: "{{ work }}", state: directory, mode: "755" }

    - name: Copy the rollout's scripts
      ansible.builtin.copy: { src: "{{ item }}", dest: "{{ work }}/", mode: "755" }
      loop: [health.py, set_keys.py]

    - name: Note the faults that the kiosk has already
      ansible.builtin.command: { argv: ["{{ python }}", "{{ work }}/health.py", --list] }
      register: before
      changed_when: false
      failed_when: false

    - name: Write the health check, which overlooks those
      ansible.builtin.copy:
        dest: "{{ work }}/healthy"
        mode: "755"
        content: |
          #!/bin/sh
          exec {{ python }} {{ work }}/health.py --wait {{ deglare_wait_s | default(120) | int }} {{
            ((before.stdout_lines | default([])) + (deglare_allowed_faults | default([]))) | map('quote') | join(' ') }}
      changed_when: false

    - name: Install or upgrade the program
      ansible.builtin.import_tasks: program.yml

    - name: Set the configuration and the model
      ansible.builtin.import_tasks: settings.yml
