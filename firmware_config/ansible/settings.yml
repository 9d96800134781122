- name: Keep a copy of the configuration and the models
  ansible.builtin.shell: |
    set -e
    rm -rf {{ work }}/before
    install -d -m 700 {{ work }}/before
    cp -a {{ config }} {{ work }}/before/
    if [ -d {{ models }} ]; then cp -a {{ models }} {{ work }}/before/; fi
  changed_when: false

- name: Change them, and see that the kiosk comes back
  block:
    - name: Set the configuration's keys
      ansible.builtin.command:
        argv: ["{{ python }}", "{{ work }}/set_keys.py", "{{ config }}"]
        stdin: "{{ deglare_settings | default({}) | to_json }}"
      register: keys_set
      changed_when: keys_set.stdout == "changed"

    - name: Copy the model
      ansible.builtin.copy: { src: "{{ deglare_model }}", dest: "{{ work }}/model.deglare", mode: "644" }
      when: deglare_model is defined

    - name: Install the model, which tests it first
      ansible.builtin.shell: |
        set -e
        before=$(deglare model list)
        deglare model install {{ work }}/model.deglare >&2
        [ "$(deglare model list)" = "$before" ] || echo changed
      register: model_set
      changed_when: model_set.stdout == "changed"
      when: deglare_model is defined

    - name: Restart the kiosk
      ansible.builtin.command: systemctl restart deglare
      register: restart
      when: keys_set is changed or model_set is changed

    - name: Wait until it is healthy
      ansible.builtin.command: "{{ work }}/healthy"
      changed_when: false

  rescue:
    - name: Put the configuration and the models back
      ansible.builtin.shell: |
        set -e
        cp -a {{ work }}/before/deglare.toml {{ config }}
        rm -rf {{ models }}
        if [ -d {{ work }}/before/models ]; then cp -a {{ work }}/before/models {{ models }}; fi

    - name: Restart the kiosk as it was
      ansible.builtin.command: systemctl restart deglare
      when: restart is defined and restart is not skipped

    - name: Stop the rollout
      ansible.builtin.fail:
        msg: >-
          {{ inventory_hostname }} has its old configuration and model again.
          {{ ansible_failed_result.stderr | default(ansible_failed_result.msg, true) }}
