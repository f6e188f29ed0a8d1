<MultiCellDS><microenvironment><domain><mesh><bounding_box>0 0 0 2000 2000 2000</bounding_box>
<x_coordinates>1000</x_coordinates>
<y_coordinates>1000</y_coordinates>
<z_coordinates>1000</z_coordinates>
</mesh><variables><variable name="oxygen"><diffusion_coefficient>100</diffusion_coefficient>
<decay_rate>0</decay_rate></variable></variables><data><filename>levels.mat</filename></data>
</domain></microenvironment><simplified_data source="PhysiCell"><cell_types><type ID="0">tumour</type>
</cell_types><labels><label index="0" size="1">ID</label><label index="1" size="3">position</label><label index="4" size="1">total_volume</label><label index="5" size="1">cell_type</label>
</labels><filename>cells.mat</filename></simplified_data></MultiCellDS>
