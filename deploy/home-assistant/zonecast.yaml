blueprint:
  name: Follow zonecast
  description: >-
    Holds a zone's thermostats at the setpoints that zonecast recommends, and gives the occupant's
    own back. Make one automation for each zone, and none for a thermostat that zonecast controls.
  domain: automation
  homeassistant:
    min_version: 2025.4.0 # from which a variable that is set in a loop outlives its round
  input:
    advice:
      name: Zone
      description: The Setback sensor of the zone's device.
      selector:
        entity:
          filter:
            integration: mqtt
            domain: binary_sensor
    thermostats:
      name: Thermostats
      selector:
        entity:
          multiple: true
          filter:
            domain: climate

# One run lasts as long as a setback, and keeps in `memory` what it did to each setpoint. That
# outlives the broker. A copy is retained on the broker, and outlives Home Assistant. For each
# thermostat and side ("from" or "to") it holds, in Home Assistant's unit:
#
#   own        what to restore
#   goal       what was last sent, with its time in `sent_at` and how often in `tries`
#   coming     what was sent and has not been shown yet, oldest first
#   held       the last of those that the thermostat took
#   shown      how the thermostat shows that
#   before     `held` and `shown` as they were before it
#   overruled  the own setpoint whose setback a hand has ended
#   limit      the end of its range in °C, once the advice has passed it; zonecast then keeps to it
mode: queued
max: 2
max_exceeded: silent

triggers:
  - trigger: state
    entity_id: !input advice
  - trigger: state
    entity_id: !input thermostats
  - trigger: homeassistant
    event: start
  - trigger: time_pattern
    minutes: "/1"

variables:
  advice: !input advice
  chosen: !input thermostats
  thermostats: "{{ [chosen] if chosen is string else chosen }}"
  watched: "{{ [advice] + thermostats }}"
  zone_entities: "{{ device_entities(device_id(advice) or '') }}"
  prompt_s: 60
  on_its_way_s: 8400 # as long as zonecast expects a setback from a sleeping valve
  setback_tries: 3
  restore_tries: 8

actions:
  - alias: Let the retained copy arrive, after a start
    wait_template: "{{ zone_entities | map('state_attr', 'dials') | select | list != [] }}"
    timeout: 2
  - variables:
      memory: "{{ zone_entities | map('state_attr', 'dials') | select | first | default({}) }}"
      is_saved: true
  - repeat:
      sequence:
        - variables:
            updates: "{{ expand(watched) | map(attribute='last_updated') | join(' ') }}"
            time: "{{ now().timestamp() }}"
            is_live: "{{ (state_attr(advice, 'valid_until') or 0) / 1000 > time }}"

            # A new mode, or a thermostat that is back, may show the wrong setpoint for a moment.
            settling: >-
              {{ expand(thermostats) | selectattr('last_changed', 'gt', now() - timedelta(seconds=5))
                 | map(attribute='entity_id') | list }}

            # The setpoints that are in use. A degree Celsius is `scale` of Home Assistant's.
            dials: >-
              {% set found = namespace(dials=[]) %}
              {% for each in expand(thermostats) if each.entity_id not in settling %}
                {% set has = each.attributes %}
                {% set ways = has.get('hvac_modes', []) | select('in', ['heat', 'cool']) | list %}
                {% set is_auto = each.state in ['auto', 'heat_cool'] %}
                {% set has_pair = has.get('target_temp_low') is number
                     and has.get('target_temp_high') is number %}
                {% if has_pair and (is_auto or has.get('temperature') is not number) %}
                  {% set sides = {'from': 'target_temp_low', 'to': 'target_temp_high'}
                       if is_auto or each.state in ['heat', 'cool'] else {} %}
                {% else %}
                  {# If one setpoint both heats and cools, any move asks for more of one. #}
                  {% set way = ways | join if is_auto else each.state %}
                  {% set sides = {'heat': {'from': 'temperature'},
                       'cool': {'to': 'temperature'}}.get(way, {}) %}
                {% endif %}
                {# Older releases do not state the unit, and no room is kept at 50 °C. #}
                {% set is_fahrenheit = has.temperature_unit == '°F' if 'temperature_unit' in has
                     else has.get('max_temp', 0) > 50 and has.get('min_temp', 0) > 30 %}
                {% set scale, zero = (1.8, 32) if is_fahrenheit else (1, 0) %}
                {% for side, name in sides.items() if has.get(name) is number %}
                  {% set found.dials = found.dials + [{
                       'key': each.entity_id ~ ' ' ~ side, 'thermostat': each.entity_id,
                       'mode': each.state ~ '', 'name': name, 'shown': has[name] + 0.0,
                       'deeper': -1 if side == 'from' else 1, 'scale': scale, 'zero': zero,
                       'step': has.get('target_temp_step'),
                       'limit': has.min_temp if side == 'from' else has.max_temp,
                       'own_c': state_attr(advice, 'own_' ~ side) if is_live else none,
                       'advised_c': state_attr(advice, 'recommended_' ~ side) if is_live else none,
                     }] %}
                {% endfor %}
              {% endfor %}
              {{ found.dials }}

            # Each one's memory, after judging whether a change was the answer to a write or a hand.
            judged: >-
              {% set all = namespace(dials={}) %}
              {% for dial in dials %}
                {% set shown, shown_c = dial.shown, (dial.shown - dial.zero) / dial.scale %}
                {# Whole °F hide the half degree of a °C thermostat, which zonecast may know. #}
                {% set is_hidden = dial.scale != 1 and dial.own_c is number
                     and dial.own_c % 0.5 == 0 and (dial.own_c * 1.8 + 32) | round == shown %}
                {% set own = (dial.own_c * 1.8 + 32) | round(1) if is_hidden else shown %}
                {% set m = memory.get(dial.key) or {'own': own, 'goal': own, 'held': own,
                     'shown': shown, 'coming': [], 'before': none, 'sent_at': 0, 'tries': 0,
                     'overruled': none, 'limit': none} %}
                {% set age = time - m.sent_at %}
                {% if age > on_its_way_s %}
                  {% set m = dict(m, coming=[m.goal] if m.goal != m.held else []) %}
                {% endif %}
                {% if shown != m.shown %}
                  {% set echo = namespace(at=none,
                       off=(0.51 if shown_c % 1 == 0 else 0.34) * dial.scale) %}
                  {% for sent in m.coming if (sent - shown) | abs <= echo.off %}
                    {% set echo.at, echo.off = m.coming.index(sent), (sent - shown) | abs %}
                  {% endfor %}
                  {# A thermostat may stop short, at a limit that it does not declare. #}
                  {% if echo.at is none and age < 10 and m.goal in m.coming
                       and (shown - m.shown) * dial.deeper > 0 < (m.goal - shown) * dial.deeper %}
                    {% set echo.at = m.coming.index(m.goal) %}
                  {% endif %}
                  {% if echo.at is not none %}
                    {% set held, later = m.coming[echo.at], m.coming[echo.at + 1:] %}
                    {% set m = dict(m, held=held, shown=shown, before=[m.held, m.shown],
                         coming=later if m.goal in later + [held] else later + [m.goal]) %}
                  {% elif age < prompt_s and m.before and m.before[1] == shown
                       and m.before[0] != m.own %}
                    {# An integration showed the write at once, and the thermostat never took it. #}
                    {% set m = dict(m, held=m.before[0], shown=shown, before=none,
                         coming=[m.goal]) %}
                  {% else %}
                    {% set m = dict(m, own=shown, goal=shown, held=shown, shown=shown, before=none,
                         tries=0, overruled=m.overruled or m.own) %}
                  {% endif %}
                {% endif %}
                {% set all.dials = dict(all.dials, **{dial.key: m}) %}
              {% endfor %}
              {{ all.dials }}

            # The same, each paired with the value that it should have now.
            aimed: >-
              {% set all = namespace(dials={}) %}
              {% for dial in dials %}
                {% set m, own_c, advised_c = judged[dial.key], dial.own_c, dial.advised_c %}
                {% set scale, zero, deeper = dial.scale, dial.zero, dial.deeper %}
                {% set is_advised = own_c is number and advised_c is number
                     and (advised_c - own_c) * deeper > 0.2 %}
                {% if is_live and not is_advised %}
                  {% set m = dict(m, overruled=none, limit=none) %}
                {% elif is_advised and m.overruled
                     and (m.overruled - zero - own_c * scale) | abs > 0.3 * scale %}
                  {% set m = dict(m, overruled=none) %}
                {% endif %}
                {% set aim = namespace(wanted=m.own, is_found=false) %}
                {# Advice that starts from another own setpoint is older than a turn of the dial. #}
                {% if is_advised and not m.overruled
                     and (m.own - zero - own_c * scale) | abs <= 0.2 * scale
                     and (m.goal != m.own or time - m.sent_at > prompt_s) %}
                  {# The step is in the thermostat's own unit, which only its setpoint betrays. #}
                  {% set own_f = own_c * 1.8 + 32 %}
                  {% set may_be_c = own_c % 0.5 == 0 or (scale == 1 and (dial.step or 1) < 0.5) %}
                  {% set may_be_f = not may_be_c or (own_f - own_f | round) | abs < 0.1 %}
                  {% set is_f = may_be_f and (scale != 1 or not may_be_c) %}
                  {% set step = dial.step or (1 if is_f else 0.5) %}
                  {% set steps = (advised_c * 1.8 + 32 if is_f else advised_c) / step %}
                  {% set beside = [(steps + 0.001) | round(0, 'floor'),
                       (steps - 0.001) | round(0, 'ceil')] %}
                  {% for count in beside[::deeper] if not aim.is_found %}
                    {% set sent_c = ((count * step - 32) / 1.8 if is_f else count * step) | round(3) %}
                    {% set sent = (sent_c * scale + zero) | round(2) %}
                    {% set sent = [sent, dial.limit] | max if deeper < 0 else [sent, dial.limit] | min %}
                    {% set sent_c = ((sent - zero) / scale) | round(2) %}
                    {# zonecast takes for a turn of the dial what is not within rounding of its
                       advice, so every way in which this may be stored and shown must be. #}
                    {% set as_f = ((sent_c * 1.8 + 32) | round - 32) / 1.8 %}
                    {% set as_c = (sent_c * 2) | round / 2 %}
                    {% set outcomes = [sent_c, sent_c | round(1) if scale == 1 else sent_c]
                         + ([as_f, as_f | round(1)] if may_be_f and not is_f else [])
                         + ([as_c] if may_be_c and is_f else []) %}
                    {% set test = namespace(is_known=true) %}
                    {% for each in outcomes if (each - advised_c) | abs
                         > (0.5 if each % 1 == 0 and not is_f else 0.295) %}
                      {% set test.is_known = false %}
                    {% endfor %}
                    {% if test.is_known %}
                      {% set aim.is_found = true %}
                      {% if (sent_c - own_c) * deeper > (sent_c - advised_c) | abs + 0.05
                           and (sent - m.own) * deeper > 0 %}
                        {% set aim.wanted = sent %}
                      {% endif %}
                    {% endif %}
                  {% endfor %}
                  {% if not aim.is_found %}
                    {% set advised = advised_c * scale + zero %}
                    {% set aim.wanted = m.goal if (advised - m.goal) * deeper >= 0 else m.own %}
                    {% if (advised - dial.limit) * deeper > 0 %}
                      {% set m = dict(m, limit=((dial.limit - zero) / scale) | round(2)) %}
                    {% endif %}
                  {% endif %}
                {% endif %}
                {% set all.dials = dict(all.dials, **{dial.key: [m, aim.wanted]}) %}
              {% endfor %}
              {{ all.dials }}

            # What to write, and the memory after that.
            plan: >-
              {% set plan = namespace(memory={}, due=[], setbacks=[], writes=[]) %}
              {% for key, m in memory.items() if key not in aimed and key.split()[0] in thermostats %}
                {% set plan.memory = dict(plan.memory, **{key: m}) %}
              {% endfor %}
              {% for dial in dials %}
                {% set m, wanted = aimed[dial.key] %}
                {% set tries = m.tries if wanted == m.goal else 0 %}
                {% set is_retry = wanted != m.held
                     and tries < (restore_tries if wanted == m.own else setback_tries)
                     and time - m.sent_at >= (prompt_s * 2 ** (tries - 1) if tries else 0) %}
                {% if wanted != m.goal or is_retry %}
                  {% set m = dict(m, goal=wanted, tries=tries + 1, sent_at=time,
                       coming=m.coming | reject('eq', wanted) | list
                         + ([wanted] if wanted != m.held else [])) %}
                  {% set plan.due = plan.due + [dial.thermostat] %}
                  {% set plan.setbacks = plan.setbacks + [dial.thermostat] * (wanted != m.own) %}
                {% endif %}
                {% if m.goal != m.own or m.held != m.own or m.coming or m.overruled or m.limit
                     or time - m.sent_at <= prompt_s %}
                  {% set plan.memory = dict(plan.memory, **{dial.key: m}) %}
                {% endif %}
              {% endfor %}
              {% for thermostat, its in dials | groupby('thermostat') if thermostat in plan.due %}
                {% set write = namespace(data={}) %}
                {% for dial in its %}
                  {% set write.data = dict(write.data, **{dial.name: aimed[dial.key][1]}) %}
                {% endfor %}
                {% set plan.writes = plan.writes + [{'thermostat': thermostat, 'data': write.data,
                     'mode': its[0].mode, 'shown': its | map(attribute='shown') | list,
                     'is_setback': thermostat in plan.setbacks}] %}
              {% endfor %}
              {{ {'memory': plan.memory, 'writes': plan.writes} }}

            is_saved: "{{ is_saved and plan.memory == memory }}"
            memory: "{{ plan.memory }}"
            # No entity has it while the broker is away.
            topic: "{{ zone_entities | map('state_attr', 'memory_topic') | select | first | default('') }}"

        - alias: Retain the memory before any write
          if: "{{ not is_saved and topic != '' }}"
          then:
            - action: mqtt.publish
              continue_on_error: true
              data:
                topic: "{{ topic }}"
                payload: "{{ {'dials': memory, 'memory_topic': topic} | to_json if memory else '' }}"
                qos: 1
                retain: true
            - wait_template: >-
                {{ zone_entities | map('state_attr', 'dials') | select | first | default({}) == memory }}
              timeout: 2
            - variables:
                is_saved: "{{ wait.completed }}"

        - repeat:
            for_each: "{{ plan.writes }}"
            sequence:
              - alias: Unless it could not be undone after a crash, or a hand came meanwhile
                condition: template
                value_template: >-
                  {% set write, found = repeat.item, namespace(shown=[]) %}
                  {% for name in write.data %}
                    {% set found.shown = found.shown + [state_attr(write.thermostat, name)] %}
                  {% endfor %}
                  {{ (is_saved or not write.is_setback)
                     and is_state(write.thermostat, write.mode) and found.shown == write.shown }}
              - action: climate.set_temperature
                continue_on_error: true
                target:
                  entity_id: "{{ repeat.item.thermostat }}"
                data: "{{ repeat.item.data }}"

        - if: "{{ memory != {} or not is_saved or settling != [] }}"
          then:
            - wait_template: >-
                {{ expand(watched) | map(attribute='last_updated') | join(' ') != updates }}
              timeout: "{{ 1 if settling else 30 }}"
      # Home Assistant warns of a loop at 5,000 rounds. The next run takes over from the copy.
      until: >-
        {{ is_saved and (repeat.index > 4000 or (memory == {} and settling == [])) }}
