"""The NATS configuration that lets one tenant publish turns directly."""

import secrets

import typer

commands = typer.Typer()

ACCOUNT = "FOURFOLD"
"""The account that the roles run in. It exports the subjects that tenants import."""


@commands.command()
def permissions(tenant: str) -> None:
    """Print a tenant's NATS account, with a new password. It goes inside the server's `accounts` block."""
    from fourfold_schemas import subjects

    if not subjects.is_tenant(tenant):
        raise typer.BadParameter("Use up to 64 letters, digits, _ and -.", param_hint="TENANT")
    turns, parcels = subjects.turns(tenant, "*"), subjects.parcels(tenant, "*", "*.*")
    windows = subjects.windows(tenant, "*", "*").replace("*.*", ">")
    # Permissions alone would not do. NATS does not check a publish's reply subject, so inside our account a tenant
    # could have JetStream write its acknowledgement to any subject, such as another tenant's log.
    typer.echo(f"""\
"tenant-{tenant}": {{
  users: [{{
    user: "tenant-{tenant}", password: "{secrets.token_hex(24)}"
    permissions: {{
      publish: ["{turns}", "{parcels}"]
      subscribe: ["{windows}", "_INBOX.>"]
    }}
  }}]
  imports: [
    {{service: {{account: {ACCOUNT}, subject: "{turns}"}}}}
    {{service: {{account: {ACCOUNT}, subject: "{parcels}"}}}}
    {{stream: {{account: {ACCOUNT}, subject: "{windows}"}}}}
  ]
}}""")
