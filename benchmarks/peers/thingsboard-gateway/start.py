"""Starts thingsboard-gateway without its look for a newer version, which no setting turns off."""

from importlib import import_module
from pathlib import Path

updater = import_module("thingsboard_gateway.tb_utility.tb_updater").TBUpdater
updater.check_for_new_version = lambda _: None
Path("logs").mkdir(exist_ok=True)
service = import_module("thingsboard_gateway.gateway.tb_gateway_service").TBGatewayService
service(str(Path("tb_gateway.json").resolve()))
