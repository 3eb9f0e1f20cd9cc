whylate_registry(exporter consume/exporters consume/export/exporter.h exporter_registry)
list(APPEND read_sources ${exporter_registry})
