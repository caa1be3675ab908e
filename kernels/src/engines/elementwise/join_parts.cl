<%# A part's offset from its pointer, and the column of the result at which it ends. `PARTS` in join.rs has their layout. #%>
% macro part_offset(part)
(index_t)s${1 + part // 4}.f0[${2 * (part % 4)}]<%%- endmacro %%>
% macro part_end(part)
(index_t)s${1 + part // 4}.f0[${2 * (part % 4) + 1}]<%%- endmacro %%>
