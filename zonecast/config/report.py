"""The site file's `[report]`: what turns an estimated share into kWh, money and CO2."""

from functools import partial

from pydantic import Field

from zonecast.config.section import Section
from zonecast.config.values import Number, OptionalNumber, Text

heat_loss_field = partial(Field, ge=1, le=1_000_000)


class ReportSettings(Section):
    """What a zone's heat, and a kWh of the plant's energy, come to."""

    heat_loss_w_per_k: OptionalNumber = heat_loss_field(
        default=None,
        description="What one zone loses for each °C over the outdoors, in W. For unmetered zones.",
    )
    plant_efficiency: Number = Field(
        default=1,
        ge=0.1,
        le=10,
        description="The report's kWh for each kWh bought: 0.9 for a boiler, 3 for a heat pump. "
        "Leave it at 1 if hvac_power measures what is bought.",
    )
    tariff: OptionalNumber = Field(
        default=None, ge=0, le=1_000_000, description="The price of a kWh bought."
    )
    currency: Text = Field(default="", max_length=8, description="The tariff's, such as EUR.")
    co2_kg_per_kwh: OptionalNumber = Field(
        default=None, ge=0, le=2, description="The emission factor of a kWh bought."
    )
