<%# A part's offset, or the column at which it ends. #%>
% macro entry(part, field)
(index_t)s${1 + part // 4}.f0[${2 * (part % 4) + field}]<%%- endmacro %%>
