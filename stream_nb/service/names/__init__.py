"""Several names on one cluster: what each uses, which of them scores, and removing one."""
